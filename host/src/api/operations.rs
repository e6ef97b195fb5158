//! The one dispatcher behind both the WebSocket and plain POSTs.

use std::sync::Arc;

use porthole_protocol::api::Answer;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::Api;
use crate::apps::{Error, Frame, Page, Route, View};

#[derive(Deserialize)]
struct OfView<'a> {
    handle: &'a str,
}

#[derive(Deserialize)]
struct ViewMessage<'a> {
    handle: &'a str,
    #[serde(borrow)]
    message: &'a RawValue,
    answer: Option<Answer>,
}

impl Api {
    /// Runs one operation. `params` and the answer are JSON.
    pub(super) async fn dispatch(
        &self,
        page: &Page,
        method: &str,
        params: &str,
    ) -> Result<Frame, Error> {
        let apps = &self.0.apps;
        if method == "view/send" {
            // The message is checked further in, where the View can be told which of its requests failed.
            let ViewMessage { handle, message, answer } = parse(params)?;
            let route = Route::Page { outbox: page.outbox.clone(), answer };
            return Ok(apps
                .handle_message(&apps.view(handle)?, message.get(), &route)
                .await
                .into_answer());
        }
        apps.check_limits(params)?;
        let view = || -> Result<Arc<View>, Error> { apps.view(parse::<OfView>(params)?.handle) };
        match method {
            "catalog" => answer(apps.page_catalog().borrow().clone()),
            "tools/run" => answer(apps.run_for_user(parse(params)?).await?),
            "question/answer" => answer(apps.answer_question(parse(params)?)?),
            "view/open" => answer(apps.open_view(page, parse(params)?).await?),
            "view/input" => answer(view()?.input().await?),
            "view/outcome" => answer(view()?.outcome().await?),
            "view/logged" => answer(apps.settle_view(&*view()?, parse(params)?).await?),
            "view/ready" => answer(apps.view_ready(&view()?, parse(params)?).await),
            "view/restart" => answer(apps.restart_view(&*view()?).await?),
            "view/storage" => answer(apps.local_storage(&*view()?).await?),
            "view/clear-context" => answer(apps.clear_context(&*view()?).await?),
            "view/close" => {
                apps.close_view(parse::<OfView>(params)?.handle);
                answer(json!({}))
            }
            _ => answer(self.extension_call(method, parse(params)?).await?),
        }
    }

    async fn extension_call(&self, method: &str, params: Value) -> Result<Value, Error> {
        let extension = self
            .0
            .extensions
            .lock()
            .iter()
            .find(|extension| method.starts_with(extension.prefix()))
            .cloned();
        extension
            .ok_or_else(|| Error::NoSuchMethod(method.into()))?
            .call(method, params)
            .await
            .map_err(Error::Refused)
    }
}

fn parse<'a, T: Deserialize<'a>>(params: &'a str) -> Result<T, Error> {
    Ok(serde_json::from_str(params)?)
}

fn answer(value: impl Serialize) -> Result<Frame, Error> {
    Ok(serde_json::to_string(&value)?.into())
}
