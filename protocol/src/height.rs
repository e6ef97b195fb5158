//! Decides an inline View's height from its reports, so that it settles whatever the View says.
//!
//! A View sized like `100vh` plus a margin answers each resize with the same step again. Such an echo is
//! held back. Content that really grows in equal steps looks the same, so after a pause the held
//! height is tried once more; only a second echo stops the frame for good.

/// The least height of an inline View, in CSS pixels.
pub const MIN_HEIGHT: u32 = 32;
/// The greatest. A taller View scrolls inside its frame.
pub const MAX_HEIGHT: u32 = 4000;
/// How long to wait after [`Resize::Later`] before calling [`Height::handle_pause`].
pub const PAUSE_MS: u32 = 300;

const ECHO_WITHIN_MS: f64 = 500.0;
const MAX_ECHOES: u32 = 3;

/// The height of one frame.
#[derive(Debug)]
pub struct Height {
    current: u32,
    last_step: u32,
    resized_at: f64,
    echoes: u32,
    held: Option<u32>,
}

/// What to do about a report.
#[derive(Debug, PartialEq)]
pub enum Resize {
    /// Set the frame to [`Height::current`].
    Now,
    /// Call [`Height::handle_pause`] after [`PAUSE_MS`].
    Later,
    /// Nothing.
    No,
}

impl Height {
    /// A frame that starts `current` pixels high.
    pub fn new(current: u32) -> Self {
        Self { current, last_step: 0, resized_at: 0.0, echoes: 0, held: None }
    }

    /// The height in force.
    pub fn current(&self) -> u32 {
        self.current
    }

    /// The View reported `height` at `now`, in milliseconds.
    pub fn handle_report(&mut self, height: f64, now: f64) -> Resize {
        // A View reports 0 while it is hidden or still empty.
        if height.is_nan() || height <= 0.0 {
            return Resize::No;
        }
        let height = (height.ceil() as u32).clamp(MIN_HEIGHT, MAX_HEIGHT);
        if self.held == Some(height) {
            return Resize::No;
        }
        let changed_unprompted = self.held.take().is_some();
        let step = height.abs_diff(self.current);
        if step == 0 {
            return Resize::No;
        }
        let is_like_last = step.abs_diff(self.last_step) * 2 <= self.last_step;
        let is_echo = is_like_last && now - self.resized_at < ECHO_WITHIN_MS && !changed_unprompted;
        self.echoes = if is_echo { self.echoes + 1 } else { 0 };
        if self.echoes < MAX_ECHOES {
            return self.resize(height, now);
        }
        self.held = Some(height);
        if self.echoes == MAX_ECHOES { Resize::Later } else { Resize::No }
    }

    /// The pause that [`Resize::Later`] asked for is over.
    pub fn handle_pause(&mut self, now: f64) -> Resize {
        self.held.take().map_or(Resize::No, |height| self.resize(height, now))
    }

    fn resize(&mut self, height: u32, now: f64) -> Resize {
        self.last_step = height.abs_diff(self.current);
        self.current = height;
        self.resized_at = now;
        Resize::Now
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Runs a View that reports `answer(frame height)` after every resize. Gives the last height.
    fn settle(answer: impl Fn(u32) -> f64) -> u32 {
        let mut height = Height::new(200);
        for frame in 0..12 {
            let now = f64::from(frame) * 16.0;
            let mut resize = height.handle_report(answer(height.current()), now);
            if resize == Resize::Later {
                resize = height.handle_pause(now);
            }
            if resize == Resize::No {
                return height.current();
            }
        }
        panic!("still resizing at {}", height.current());
    }

    #[test]
    fn follows_an_honest_report_within_the_bounds() {
        assert_eq!(settle(|_| 419.2), 420);
        assert_eq!(settle(|_| 1e12), MAX_HEIGHT);
        assert_eq!(settle(|_| 1.0), MIN_HEIGHT);
        assert_eq!(settle(|_| f64::NAN), 200);
    }

    #[test]
    fn stops_a_view_that_echoes_its_frame() {
        assert_eq!(settle(|frame| f64::from(frame + 16)), 264);
        assert!(settle(|frame| f64::from(frame) * 1.1) < 300);
        assert!(settle(|frame| f64::from(frame) * 0.9) > 120);
        assert!([200, 215].contains(&settle(|frame| if frame == 200 { 215.0 } else { 200.0 })));
    }

    #[test]
    fn content_that_grows_in_equal_steps_ends_at_its_real_height() {
        for rows in 1..20 {
            let mut height = Height::new(200);
            let last = (1..=rows)
                .map(|row| height.handle_report(f64::from(200 + 20 * row), f64::from(row)))
                .last();
            if last == Some(Resize::Later) {
                height.handle_pause(400.0);
            }
            assert_eq!(height.current(), 200 + 20 * rows);
        }
    }
}
