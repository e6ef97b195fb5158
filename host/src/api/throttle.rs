//! Slows the reading of one lane, so that a View that floods leaves the thread to the others.

use std::time::Duration;

use tokio::time::Instant;

use crate::servers::Pace;

/// Messages that a lane may bring in one window. That is 12,000 a second.
const MESSAGES_PER_WINDOW: u32 = 48;
const WINDOW: Duration = Duration::from_millis(4);

/// Says when a lane may be read again.
pub(super) struct Throttle {
    waste: Pace,
    window_end: Instant,
    messages: u32,
}

impl Throttle {
    pub(super) fn new() -> Self {
        Self { waste: Pace::default(), window_end: Instant::now(), messages: 0 }
    }

    /// A message was read.
    pub(super) fn after_message(&mut self) -> Option<Instant> {
        let now = Instant::now();
        if now >= self.window_end {
            (self.window_end, self.messages) = (now + WINDOW, 0);
        }
        self.messages += 1;
        (self.messages >= MESSAGES_PER_WINDOW).then_some(self.window_end)
    }

    /// A message of this size was refused, or needed no answer.
    pub(super) fn after_waste(&mut self, bytes: usize) -> Option<Instant> {
        self.waste.pause_after(bytes).map(|pause| Instant::now() + pause)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn only_a_full_window_pauses_the_lane() {
        let mut throttle = Throttle::new();
        for _ in 0..3 {
            assert!((1..MESSAGES_PER_WINDOW).all(|_| throttle.after_message().is_none()));
            tokio::time::advance(WINDOW).await;
        }
        let pause = (0..MESSAGES_PER_WINDOW).find_map(|_| throttle.after_message());
        assert_eq!(pause, Some(Instant::now() + WINDOW));
    }
}
