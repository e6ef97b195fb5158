//! One session's model. How to read and set it depends on dsh's version, so each way is tried in
//! turn, the newest first.

use serde_json::{Value, json};
use tokio::sync::Mutex;

use super::link::if_present;
use super::{Arg, Link, LinkError};

type Result<T> = std::result::Result<T, LinkError>;

/// Held while the user's default is changed, so that nobody takes the changed one for the user's.
static DEFAULT_MODEL: Mutex<()> = Mutex::const_new(());

impl Link {
    /// The model of the session's next step, or failing that of its last, or the user's default.
    pub(super) async fn model_of(&self, session: &str) -> Result<Value> {
        if let Some(model) = if_present(self.call_agent(session, "model.current", &[]).await)?
            && model.is_object()
        {
            return Ok(model);
        }
        let agent = [Arg::Agent(session.into())];
        let selection = self.call("sessionController.agents.selectionFor", &agent).await;
        if let Some(mut selection) = if_present(selection)?
            && selection["current"].is_object()
        {
            return Ok(selection["current"].take());
        }
        match self.call_agent(session, "session.requestHeader", &[]).await? {
            Value::Null => self.default_model().await,
            mut header => Ok(header["config"].take()),
        }
    }

    /// Sets the model of the session's next step, and leaves the user's default as it is.
    pub(super) async fn select_model(&self, session: &str, model: Value) -> Result<()> {
        let args = [Arg::Agent(session.into()), Arg::Json(model.clone())];
        if if_present(self.call_agent(session, "model.select", &args[1..]).await)?.is_some()
            || if_present(self.call("sessionController.agents.selectForNextRequest", &args).await)?
                .is_some()
        {
            return Ok(());
        }
        let mut request = model;
        request["sessionId"] = session.into();
        // The default must come back even if the caller goes away.
        let selecting = tokio::spawn(self.clone().select_and_restore_default(request));
        selecting.await.unwrap_or(Err(LinkError::Closed))
    }

    /// The gateway's way also saves the choice as the default. dsh makes its saves in order.
    async fn select_and_restore_default(self, request: Value) -> Result<()> {
        let _held = DEFAULT_MODEL.lock().await;
        let default = [Arg::Json(self.default_model().await?)];
        // Saving it unchanged shows that it can be put back, before it is lost.
        self.call("agentDefaultModel.saveSelection", &default).await?;
        self.invoke("session", "selectModel", json!({ "request": request })).await?;
        self.call("agentDefaultModel.saveSelection", &default).await.map(drop)
    }

    async fn default_model(&self) -> Result<Value> {
        self.call("agentDefaultModel.currentSelection", &[]).await
    }
}
