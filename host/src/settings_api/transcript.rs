//! Stands in for the chat under `porthole open`, so that the page can show what a model would get.

use std::collections::VecDeque;

use anyhow::{Result, bail};
use async_trait::async_trait;
use parking_lot::Mutex;
use porthole_panel_api::{Content, Heard};

use crate::apps::{Apps, Block, Conversation, Sampled, Sampling};

/// Past this many messages, the oldest is forgotten.
const MAX_MESSAGES: usize = 20;

/// The messages that Apps have sent, each with its session.
#[derive(Default)]
pub struct Transcript(Mutex<VecDeque<(String, Vec<Content>)>>);

impl Transcript {
    pub(super) async fn heard(&self, apps: &Apps, session: &str) -> Heard {
        let context = apps.pending_context(session).await;
        let messages = self.0.lock();
        let messages = messages.iter().filter(|(other, _)| other == session);
        Heard {
            context: context.into_iter().flat_map(|it| it.content).map(content).collect(),
            messages: messages.flat_map(|(_, blocks)| blocks.clone()).collect(),
        }
    }
}

#[async_trait]
impl Conversation for Transcript {
    async fn send_message(&self, session: &str, _server: &str, blocks: Vec<Block>) -> Result<()> {
        let mut messages = self.0.lock();
        if messages.len() == MAX_MESSAGES {
            messages.pop_front();
        }
        messages.push_back((session.to_owned(), blocks.into_iter().map(content).collect()));
        Ok(())
    }

    async fn sample(&self, _session: &str, _request: Sampling) -> Result<Sampled> {
        bail!("porthole open has no model to sample")
    }
}

fn content(block: Block) -> Content {
    match block {
        Block::Text(text) => Content::Text { text },
        Block::Image { mime_type, data } => Content::Image { mime_type, data },
    }
}
