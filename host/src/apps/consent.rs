//! Decides whether an App may do something that needs the user's consent.

use porthole_protocol::api::{Answer, ConsentKind, Prompt};

use super::content::text_of;
use super::messages::{Request, Response};
use super::{Apps, Block, Error, Route};
use crate::store::{Consent, StoreError};

impl Apps {
    /// Every "Always allow".
    pub async fn consents(&self) -> Result<Vec<Consent>, StoreError> {
        self.0.store.consents().await
    }

    /// Takes one back. The next request asks again.
    pub async fn revoke_consent(&self, identity: &str, kind: &str) -> Result<(), StoreError> {
        self.0.store.revoke(identity.into(), kind.into()).await
    }

    /// The user's decision, or `None` if they must be asked.
    pub(super) async fn is_allowed(
        &self,
        identity: &str,
        server: &str,
        kind: ConsentKind,
        answer: Option<Answer>,
    ) -> Result<Option<bool>, Error> {
        let store = &self.0.store;
        Ok(match answer {
            None => store.is_granted(identity.into(), kind.name()).await?.then_some(true),
            Some(Answer::Always) => store
                .grant(identity.into(), kind.name(), server.into())
                .await
                .map(|()| Some(true))?,
            Some(answer) => Some(answer == Answer::Allow),
        })
    }

    /// The response that stands in for doing `content` without consent: a question, or a refusal.
    pub(super) async fn unless_allowed(
        &self,
        request: &Request<'_>,
        kind: ConsentKind,
        content: &[Block],
    ) -> Result<Option<Response>, Error> {
        let view = request.view;
        let answer = match request.route {
            Route::Page { answer, .. } => *answer,
            Route::Lane(_) => None,
        };
        match self.is_allowed(&view.identity, &view.server, kind, answer).await? {
            Some(true) => Ok(None),
            Some(false) if kind == ConsentKind::Sampling => {
                Err(Error::Refused("the user denied the request".into()))
            }
            // The SDK's callers of the other three look for this, and do not expect an error.
            Some(false) => Ok(Some(Response::Done(r#"{"isError":true}"#.into(), Vec::new()))),
            None => {
                let images = content.iter().filter_map(|block| match block {
                    Block::Image { mime_type, data } => {
                        Some(format!("data:{mime_type};base64,{data}"))
                    }
                    Block::Text(_) => None,
                });
                let (server, title) = (view.server.clone(), view.title.clone());
                Ok(Some(Response::Ask(Prompt {
                    kind,
                    server,
                    title,
                    text: text_of(content),
                    images: images.collect(),
                })))
            }
        }
    }
}
