//! What a View saves for itself: its state, and `localStorage` where the browser gives it none.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use porthole_protocol::limits::{MAX_LOCAL_STORAGE_BYTES, MAX_VIEW_STATE_BYTES};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::messages::{Request, Response};
use super::{Apps, Error, View};

/// One View's writes to the store.
#[derive(Default)]
pub(super) struct Saves {
    /// Taken in order of arrival. It also keeps one View from crowding the store.
    pub(super) turn: tokio::sync::Mutex<()>,
    /// The newest state that is not written yet.
    state: Mutex<Option<Option<String>>>,
    /// The keys that are not written yet.
    storage: Mutex<BTreeMap<String, Option<String>>>,
    /// Apart from `turn`, whose holder may be waiting for dsh's decision. Real storage needs none.
    storage_turn: tokio::sync::Mutex<()>,
}

impl Apps {
    /// Saves that queue up collapse: the first in line writes the newest, and the rest find nothing to do.
    pub(super) async fn set_view_state(&self, request: &Request<'_>) -> Result<Response, Error> {
        #[derive(Deserialize)]
        struct Params<'a> {
            #[serde(borrow)]
            state: &'a RawValue,
        }
        let (view, saves) = (request.view, &request.view.activity.saves);
        let state = match request.params::<Params<'_>>()?.state.get() {
            "null" => None,
            json if json.len() > MAX_VIEW_STATE_BYTES => {
                return Err(Error::Invalid(format!(
                    "a View's state may have {MAX_VIEW_STATE_BYTES} bytes"
                )));
            }
            json if json.starts_with('{') => Some(json.to_owned()),
            _ => return Err(Error::Invalid("a View's state is an object or null".into())),
        };
        *saves.state.lock() = Some(state);
        let _turn = saves.turn.lock().await;
        let call = view.call.allowed().await?.reference;
        let newest = saves.state.lock().clone();
        if let Some(state) = newest {
            self.0.store.save_view_state(view.session.clone(), call, state.clone()).await?;
            saves.state.lock().take_if(|unwritten| *unwritten == state);
        }
        Ok(Response::empty(Vec::new()))
    }

    /// The View's state, after the saves that are under way.
    pub(super) async fn saved_state(&self, view: &View) -> Result<Option<Arc<RawValue>>, Error> {
        let Some(call) = view.call.reference() else { return Ok(None) };
        let _turn = view.activity.saves.turn.lock().await;
        Ok(self.0.store.view_state(view.session.clone(), call).await?)
    }

    /// The emulated `localStorage` of the View's origin, as pairs.
    pub(crate) async fn local_storage(&self, view: &View) -> Result<Vec<(String, String)>, Error> {
        Ok(self.0.store.local_storage(view.site.clone()).await?.into_iter().collect())
    }

    pub(super) async fn change_local_storage(&self, request: &Request<'_>) -> Result<(), Error> {
        #[derive(Deserialize)]
        struct Params {
            changes: Vec<(String, Option<String>)>,
        }
        let (view, saves) = (request.view, &request.view.activity.saves);
        let _charge = view.activity.budget.charge(request.params.len())?;
        saves.storage.lock().extend(request.params::<Params>()?.changes);
        let _turn = saves.storage_turn.lock().await;
        let changes = Vec::from_iter(std::mem::take(&mut *saves.storage.lock()));
        if changes.is_empty()
            || self.0.store.change_local_storage(view.site.clone(), changes).await?
        {
            return Ok(());
        }
        Err(Error::Limit(format!(
            "an origin's localStorage may have {MAX_LOCAL_STORAGE_BYTES} bytes"
        )))
    }
}
