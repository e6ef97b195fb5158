//! A brake on floods.

use std::time::Duration;

/// Slows the reading of output that nobody asked for, so that a flood costs little of the thread that all servers share.
#[derive(Default)]
pub(crate) struct Pace {
    spent: usize,
}

impl Pace {
    /// What may be read between two pauses, in bytes.
    const BURST: usize = 64 * 1024;
    /// What handling a message costs however short it is, in bytes.
    const PER_MESSAGE: usize = 2 * 1024;
    const PAUSE: Duration = Duration::from_millis(2);

    pub(super) async fn spend(&mut self, bytes: usize) {
        if let Some(pause) = self.pause_after(bytes) {
            tokio::time::sleep(pause).await;
        }
    }

    pub(crate) fn pause_after(&mut self, bytes: usize) -> Option<Duration> {
        self.spent += bytes + Self::PER_MESSAGE;
        (self.spent >= Self::BURST).then(|| {
            let bursts = std::mem::take(&mut self.spent) / Self::BURST;
            Self::PAUSE * u32::try_from(bursts).unwrap_or(u32::MAX)
        })
    }
}
