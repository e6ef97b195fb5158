//! Bounds what a View has in flight, from a request's arrival until its answer has been written.

use std::sync::{Arc, LazyLock};

use porthole_protocol::limits::{MAX_TOTAL_BYTES, MAX_VIEW_BYTES, MAX_VIEW_REQUESTS};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::Error;

static ALL_BYTES: LazyLock<Arc<Semaphore>> =
    LazyLock::new(|| Arc::new(Semaphore::new(MAX_TOTAL_BYTES)));

/// What one View has left.
pub(super) struct Budget {
    requests: Arc<Semaphore>,
    bytes: Arc<Semaphore>,
}

/// One request's share, which returns when this is dropped.
#[must_use]
pub(crate) struct Charge {
    _request: Option<OwnedSemaphorePermit>,
    bytes: Option<[OwnedSemaphorePermit; 2]>,
}

impl Default for Budget {
    fn default() -> Self {
        Self {
            requests: Arc::new(Semaphore::new(MAX_VIEW_REQUESTS)),
            bytes: Arc::new(Semaphore::new(MAX_VIEW_BYTES)),
        }
    }
}

impl Budget {
    /// Admits a request of this size.
    pub(super) fn charge(&self, bytes: usize) -> Result<Charge, Error> {
        let request = take(&self.requests, 1, || {
            format!("a View may have {MAX_VIEW_REQUESTS} requests in flight")
        })?;
        let mut charge = Charge { _request: Some(request), bytes: None };
        self.recharge(&mut charge, bytes).map(|()| charge)
    }

    /// Admits a notice to the View. It takes no request's place, or progress could crowd out calls.
    pub(super) fn charge_notice(&self, bytes: usize) -> Result<Charge, Error> {
        let mut charge = Charge { _request: None, bytes: None };
        self.recharge(&mut charge, bytes).map(|()| charge)
    }

    /// Counts the answer's size in place of the request's.
    pub(super) fn recharge(&self, charge: &mut Charge, bytes: usize) -> Result<(), Error> {
        charge.bytes = None;
        // With a raised maxBodyBytes, one message may need all of a View's share.
        let bytes = bytes.min(MAX_VIEW_BYTES);
        charge.bytes = Some([
            take(&self.bytes, bytes, || {
                format!("a View may have {MAX_VIEW_BYTES} bytes in flight")
            })?,
            take(&ALL_BYTES, bytes, || {
                format!("all Views together may have {MAX_TOTAL_BYTES} bytes in flight")
            })?,
        ]);
        Ok(())
    }
}

fn take(
    pool: &Arc<Semaphore>,
    count: usize,
    limit: impl FnOnce() -> String,
) -> Result<OwnedSemaphorePermit, Error> {
    pool.clone().try_acquire_many_owned(count as u32).map_err(|_| Error::Limit(limit()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn requests_are_refused_only_past_the_limit_and_only_meanwhile() {
        let budget = Budget::default();
        let mut held: Vec<_> = (0..MAX_VIEW_REQUESTS).map(|_| budget.charge(0).unwrap()).collect();
        assert!(budget.charge(0).is_err());
        held.pop();
        assert!(budget.charge(0).is_ok());
    }

    #[test]
    fn bytes_are_bounded_for_one_view_and_for_all() {
        let budgets: [Budget; 5] = Default::default();
        let mut held: Vec<_> =
            budgets[..4].iter().map(|budget| budget.charge(MAX_VIEW_BYTES).unwrap()).collect();
        assert!(budgets[0].charge(1).err().unwrap().to_string().starts_with("a View"));
        assert!(budgets[4].charge(1).err().unwrap().to_string().starts_with("all Views"));
        budgets[0].recharge(&mut held[0], 1).unwrap();
        assert!(budgets[4].charge(1).is_ok());
    }
}
