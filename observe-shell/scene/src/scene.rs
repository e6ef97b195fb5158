//! Walks the Android, iOS and skeleton shapes.

use alloc::string::String;
use alloc::vec::Vec;

use crate::limits::{MAX_BLOCKS, MAX_BOXES, MAX_DEPTH, MAX_MESSAGE_CHARS, MAX_VISITS};
use crate::{Bounds, Element, Json, Placement, Size};

/// What there is to draw of one observation.
pub struct Scene<J> {
    /// Each node that has bounds, once, in document order.
    pub elements: Vec<Element<J>>,
    /// The cap that left elements out, if any did.
    pub cut: Option<Cap>,
    has_bad_bounds: bool,
    screen: Option<Size>,
    /// The device's rotation, if the screenshot may not have followed it.
    native_turns: u8,
    visits: usize,
}

/// Why a result has nothing to draw: a sentence for the user.
#[derive(Debug, PartialEq)]
pub struct Blank(pub String);

/// A cap that can cut a tree short.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cap {
    /// [`MAX_BOXES`].
    Boxes,
    /// [`MAX_VISITS`].
    Visits,
    /// [`MAX_DEPTH`].
    Depth,
}

impl Cap {
    /// Its name in a skeleton's `truncatedAt`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Boxes => "boxes",
            Self::Visits => "nodes",
            Self::Depth => "depth",
        }
    }

    fn note(self) -> &'static str {
        match self {
            Self::Boxes => "The hierarchy was truncated at 4,000 boxes.",
            Self::Visits => "The hierarchy was truncated at 200,000 nodes.",
            Self::Depth => "The hierarchy was truncated at 80 levels.",
        }
    }
}

impl<J: Json> Scene<J> {
    /// Reads a whole tool result.
    pub fn of_result(result: &J) -> Result<Self, Blank> {
        if result.flag("isError") {
            let mut blocks = result.entries("content", MAX_BLOCKS);
            let said = blocks.find_map(|block| block.text("text", MAX_MESSAGE_CHARS));
            return Err(blank("observe failed", said));
        }
        Self::of_payload(&result.field("structuredContent").ok_or_else(|| blank(NO_TREE, None))?)
    }

    /// Reads a result's `structuredContent`.
    pub fn of_payload(payload: &J) -> Result<Self, Blank> {
        let view = payload.field("viewHierarchy");
        let mut scene = Self {
            elements: Vec::new(),
            cut: None,
            has_bad_bounds: false,
            screen: payload
                .field("screenSize")
                .and_then(|size| Size::read(&size, ["width", "height"]))
                .or_else(|| Size::read(view.as_ref()?, ["screenWidth", "screenHeight"])),
            native_turns: native_turns(payload),
            visits: 0,
        };
        if let Some(view) = &view {
            scene.walk_field(view, "hierarchy", 0);
            // Windows repeat the main tree, so they count only where that is missing.
            if scene.elements.is_empty() {
                for window in view.entries("windows", MAX_VISITS) {
                    scene.walk_field(&window, "hierarchy", 0);
                }
            }
        }
        if scene.elements.is_empty() {
            scene.walk_field(payload, "skeleton", 0);
            scene.walk_field(payload, "context", 0);
        }
        let skeleton_len = payload.field("skeleton").and_then(|rows| rows.array_len());
        if scene.elements.is_empty() && scene.cut.is_none() && skeleton_len != Some(0) {
            return Err(blank(
                NO_TREE,
                excuse(payload).or(scene.has_bad_bounds.then(|| BAD_BOUNDS.into())),
            ));
        }
        let mut caps = [Cap::Boxes, Cap::Visits, Cap::Depth].into_iter();
        scene.cut = scene.cut.or(caps.find(|cap| payload.has("truncatedAt", cap.name())));
        Ok(scene)
    }

    /// What to tell the user of the elements that were left out.
    pub fn notes(&self) -> [Option<&'static str>; 2] {
        [self.cut.map(Cap::note), self.has_bad_bounds.then_some(BAD_BOUNDS)]
    }

    /// Lays out the scene over a screenshot of `image` pixels, if there is one.
    pub fn placement(&self, image: Option<Size>) -> Placement {
        let is_wide = self.screen.unwrap_or_else(|| self.extent()).is_wide();
        let turns = match image {
            Some(_) if self.native_turns == 2 => 2,
            Some(image) if is_wide && !image.is_wide() => self.native_turns,
            _ => 0,
        };
        let upright = image.map(|image| if turns % 2 == 1 { image.turned() } else { image });
        Placement::new(self.screen.unwrap_or_else(|| self.guess_screen(upright)), upright, turns)
    }

    /// The index of the smallest element at a point; among equals, the innermost.
    pub fn element_at(&self, x: f64, y: f64) -> Option<usize> {
        let (mut found, mut least) = (None, f64::INFINITY);
        for (index, Element { bounds, .. }) in self.elements.iter().enumerate() {
            if bounds.contains(x, y) && bounds.area() <= least {
                (found, least) = (Some(index), bounds.area());
            }
        }
        found
    }

    /// With no stated size, bounds are the image's pixels, unless they show that it was scaled.
    fn guess_screen(&self, image: Option<Size>) -> Size {
        let extent = self.extent();
        let Some(image) = image else { return extent };
        let scale = (extent.width / image.width).max(extent.height / image.height);
        let whole = [0.0, 0.0, extent.width, extent.height];
        let has_backdrop = self.elements.iter().any(|element| element.bounds.edges() == whole);
        if scale > 1.0 && extent.is_wide() != image.is_wide() {
            extent
        } else if scale > 1.0 || has_backdrop {
            Size { width: image.width * scale, height: image.height * scale }
        } else {
            image
        }
    }

    /// Whether the payload says how large its screen is.
    pub fn states_size(&self) -> bool {
        self.screen.is_some()
    }

    /// The space from the origin that the elements take up.
    pub fn extent(&self) -> Size {
        self.elements.iter().fold(Size { width: 1.0, height: 1.0 }, |size, element| {
            let [_, _, right, bottom] = element.bounds.edges();
            Size { width: size.width.max(right), height: size.height.max(bottom) }
        })
    }

    /// Walks the node, or the list of nodes, at `key`.
    fn walk_field(&mut self, parent: &J, key: &'static str, depth: usize) {
        let Some(children) = parent.field(key) else { return };
        let Some(len) = children.array_len() else { return self.walk(Some(children), depth) };
        for index in 0..len {
            if self.is_full() {
                return;
            }
            self.walk(children.entry(index), depth);
        }
    }

    fn walk(&mut self, node: Option<J>, depth: usize) {
        self.visits += 1;
        if self.visits > MAX_VISITS {
            self.cut = Some(Cap::Visits);
        }
        let Some(node) = node.filter(|node| node.is_record() && !self.is_full()) else { return };
        // The root is a mere wrapper, so it is no level.
        if depth > MAX_DEPTH {
            self.cut = Some(Cap::Depth);
            return;
        }
        let attributes = node.field("$").filter(J::is_record).unwrap_or_else(|| node.clone());
        let stated = attributes.field("bounds").or_else(|| node.field("bounds"));
        let bounds = stated.as_ref().and_then(Bounds::read);
        self.has_bad_bounds |= stated.is_some() && bounds.is_none();
        if let Some(bounds) = bounds {
            if self.elements.len() == MAX_BOXES {
                self.cut = Some(Cap::Boxes);
                return;
            }
            self.elements.push(Element { bounds, depth, attributes });
        }
        self.walk_field(&node, "node", depth + 1);
    }

    fn is_full(&self) -> bool {
        matches!(self.cut, Some(Cap::Boxes | Cap::Visits))
    }
}

const BAD_BOUNDS: &str = "Elements whose bounds are not four numbers were left out.";
const NO_TREE: &str = "This result has no view hierarchy to draw";

fn blank(summary: &str, detail: Option<String>) -> Blank {
    Blank(
        [summary, if detail.is_some() { ": " } else { "" }, detail.as_deref().unwrap_or(".")]
            .concat(),
    )
}

/// The payload's own account of why it has no tree.
fn excuse(payload: &impl Json) -> Option<String> {
    let tree = payload.field("viewHierarchy").and_then(|view| view.field("hierarchy"));
    tree.and_then(|tree| tree.text("error", MAX_MESSAGE_CHARS))
        .or_else(|| payload.text("hierarchyUnavailable", MAX_MESSAGE_CHARS))
        .or_else(|| payload.field("hierarchyUnavailable")?.text("reason", MAX_MESSAGE_CHARS))
        .or_else(|| payload.text("error", MAX_MESSAGE_CHARS))
        .or_else(|| payload.field("artifact").map(|_| "the server saved it to a file.".into()))
}

fn native_turns(payload: &impl Json) -> u8 {
    let is_native = payload.has("screenshotOrientation", "native");
    match payload.field("rotation").and_then(|turns| turns.number()).filter(|_| is_native) {
        Some(1.0) => 1,
        Some(2.0) => 2,
        Some(3.0) => 3,
        _ => 0,
    }
}

#[cfg(test)]
mod tests;
