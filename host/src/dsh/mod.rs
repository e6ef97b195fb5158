//! The link to dsh, through the plugin's Node half. No other module knows dsh's wire shapes.

mod events;
mod link;
mod log;
mod peer;
mod plugin;
mod tool_set;

pub use events::{Event, Filter, Listener, Verdict};
pub use link::{Arg, Items, Link, LinkError};
pub use plugin::Plugin;
pub use tool_set::{Offer, Refusal, ToolCall, ToolOutput, ToolSet};
