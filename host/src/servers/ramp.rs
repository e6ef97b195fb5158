//! Keeps servers' processes from slowing down the start of the program that hosts them.

use std::sync::Arc;
use std::thread::available_parallelism;
use std::time::Duration;

use tokio::sync::Semaphore;
use tokio::time::timeout;

/// What dsh keeps busy while it starts.
const HOST_CORES: usize = 2;
/// A host whose start includes a turn would otherwise wait for the servers that wait for it.
const LONGEST_HOLD: Duration = Duration::from_secs(1);

/// Lets as many processes start as there are cores to spare. The default holds none back.
#[derive(Default)]
pub struct Ramp(Option<Arc<Semaphore>>);

impl Ramp {
    /// Holds the others back until `host_started` resolves.
    pub fn until(host_started: impl Future + Send + 'static) -> Self {
        let cores = available_parallelism().map_or(1, usize::from);
        Self::with_places(cores.saturating_sub(HOST_CORES), host_started)
    }

    /// Waits until one more process may start.
    pub(super) async fn turn(&self) {
        if let Some(places) = &self.0
            && let Ok(place) = places.acquire().await
        {
            place.forget();
        }
    }

    fn with_places(count: usize, host_started: impl Future + Send + 'static) -> Self {
        let places = Arc::new(Semaphore::new(count));
        let ramp = Self(Some(places.clone()));
        tokio::spawn(async move {
            let _ = timeout(LONGEST_HOLD, host_started).await;
            places.close();
        });
        ramp
    }
}

#[cfg(test)]
mod tests {
    use futures_util::future::join_all;
    use tokio::time::{Instant, sleep};

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn processes_past_the_spare_cores_wait_for_the_host_or_a_second() {
        for (host_ms, wait_ms) in [(300, 300), (5000, 1000)] {
            let start = Instant::now();
            let ramp = Ramp::with_places(1, sleep(Duration::from_millis(host_ms)));
            let waits = [(); 3].map(|()| async {
                ramp.turn().await;
                start.elapsed().as_millis()
            });
            assert_eq!(join_all(waits).await, [0, wait_ms, wait_ms]);
        }
    }
}
