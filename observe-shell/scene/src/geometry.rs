//! Rectangles, and where the screenshot lies under them.

use crate::Json;
use crate::limits::MAX_COORDINATE;

/// A positive size, in the screen's own units or in an image's pixels.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Size {
    /// The width.
    pub width: f64,
    /// The height.
    pub height: f64,
}

impl Size {
    pub(crate) fn read(record: &impl Json, keys: [&'static str; 2]) -> Option<Self> {
        let side = |key| coordinate(record.field(key)).filter(|side| *side > 0.0);
        Some(Self { width: side(keys[0])?, height: side(keys[1])? })
    }

    pub(crate) fn is_wide(self) -> bool {
        self.width > self.height
    }

    pub(crate) fn turned(self) -> Self {
        Self { width: self.height, height: self.width }
    }
}

/// An element's edges in screen units. It may be empty or off screen, but is never inside out.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bounds([f64; 4]);

impl Bounds {
    /// Reads `[left, top, right, bottom]`, or an object with these keys.
    pub(crate) fn read(value: &impl Json) -> Option<Self> {
        let len = value.array_len();
        let mut edges = [0.0; 4];
        for (index, key) in ["left", "top", "right", "bottom"].into_iter().enumerate() {
            edges[index] =
                coordinate(if len == Some(4) { value.entry(index) } else { value.field(key) })?;
        }
        let [left, top, right, bottom] = edges;
        Some(Self([left, top, right.max(left), bottom.max(top)]))
    }

    /// Left, top, right and bottom.
    pub fn edges(self) -> [f64; 4] {
        self.0
    }

    /// The attributes of an SVG `rect`.
    pub fn rect(self) -> [(&'static str, f64); 4] {
        let [left, top, right, bottom] = self.0;
        [("x", left), ("y", top), ("width", right - left), ("height", bottom - top)]
    }

    /// Width times height.
    pub fn area(self) -> f64 {
        let [left, top, right, bottom] = self.0;
        (right - left) * (bottom - top)
    }

    pub(crate) fn contains(self, x: f64, y: f64) -> bool {
        let [left, top, right, bottom] = self.0;
        left <= x && x < right && top <= y && y < bottom
    }
}

/// The coordinate space of a drawing, and how its screenshot fills it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Placement {
    /// The space of the boxes: the SVG's `viewBox`.
    pub screen: Size,
    /// The SVG `matrix` that lays a 1 by 1 image over that space.
    pub image_matrix: [f64; 6],
    /// What to tell the user if the image had to be stretched out of shape.
    pub warning: Option<&'static str>,
}

impl Placement {
    /// `turns` counts the quarter turns, anticlockwise, that bring the image upright.
    pub(crate) fn new(screen: Size, upright_image: Option<Size>, turns: u8) -> Self {
        let Size { width, height } = screen;
        let image_matrix = match turns {
            1 => [0.0, -height, width, 0.0, 0.0, height],
            2 => [-width, 0.0, 0.0, -height, width, height],
            3 => [0.0, height, -width, 0.0, width, 0.0],
            _ => [width, 0.0, 0.0, height, 0.0, 0.0],
        };
        let warning = upright_image
            .filter(|image| (image.width * height / (image.height * width) - 1.0).abs() > 0.02)
            .map(|_| "The screenshot's shape differs from the screen's, so boxes may not line up.");
        Self { screen, image_matrix, warning }
    }

    /// The width in CSS pixels at which the drawing is at most `max_height` tall.
    pub fn width_within(&self, max_height: f64) -> f64 {
        max_height * self.screen.width / self.screen.height
    }
}

fn coordinate(value: Option<impl Json>) -> Option<f64> {
    value?.number().filter(|number| number.abs() <= MAX_COORDINATE)
}
