//! The link to dsh, through the plugin's Node half. No other module knows dsh's wire shapes.

mod calls;
mod chats;
mod content;
mod conversation;
mod events;
mod link;
mod log;
mod model;
mod offers;
mod peer;
mod plugin;
mod problems;
mod profile;
mod prompts;
pub mod sessions;
#[cfg(test)]
mod tests;
mod tool_set;

pub use events::Listener;
use events::{Event, Filter, Verdict};
use link::Arg;
pub use link::{Link, LinkError};
pub use plugin::Plugin;
pub use profile::{RICE_PACKAGE, Row};
pub use tool_set::{Offer, Refusal, ToolCall, ToolOutput, ToolSet};
