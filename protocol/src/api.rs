//! What the host answers a page. `docs/api.md` lists the operations.
//!
//! The bridge reads these as JavaScript values, by their members' names. serde would add a quarter to its size.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::csp::Dropped;

/// JSON that passes through unread.
pub type Json = Arc<RawValue>;

/// The answer to `view/open`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Opening {
    /// Ask the user, then open again with the answer added.
    Ask(Prompt),
    /// The View may load.
    Opened(Box<Opened>),
}

/// Everything that a page needs to load one View.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Opened {
    /// Names this View in later operations. It is bound to one server, session and call.
    pub handle: String,
    /// The server's name.
    pub server: String,
    /// The tool's title.
    pub title: String,
    /// The sandbox origin, whose root is the proxy.
    pub origin: String,
    /// The View's path on that origin.
    pub path: String,
    /// The `sandbox` attribute of the View's own frame.
    pub sandbox: String,
    /// The `allow` attribute of every frame down to the View.
    pub allow: String,
    /// The CSP in force.
    pub csp: String,
    /// The hosts that the View may reach.
    pub domains: Vec<String>,
    /// Declared entries that are not in the CSP.
    pub dropped: Vec<Dropped>,
    /// Whether to draw a border and a background.
    pub border: bool,
    /// The modes that the resource declares, which override those of the handshake.
    pub modes: Option<Vec<DisplayMode>>,
    /// The mode that the resource would like first.
    pub preferred_mode: Option<DisplayMode>,
    /// Whether the View may see arguments before the call is allowed.
    pub partial_input: bool,
    /// The handshake's `hostCapabilities`.
    pub capabilities: Json,
    /// The host context's `toolInfo`.
    pub tool_info: Option<Json>,
    /// What the View last saved with `ui/set-view-state`.
    pub state: Option<Json>,
    /// The model context that the View has set, as text.
    pub context: Option<String>,
    /// The call, if it has ended and is small. Otherwise the page asks for its input and outcome.
    pub ended: Option<Ended>,
}

/// All that a View is told of a call that has ended.
#[derive(Clone, Serialize)]
pub struct Ended {
    /// The arguments, unless the call never ran.
    pub input: Option<Json>,
    /// How it ended.
    pub outcome: Outcome,
}

impl Ended {
    /// A larger call comes in answers of its own, so that its View can load meanwhile.
    pub fn is_small(&self) -> bool {
        let outcome = match &self.outcome {
            Outcome::Result(result) => result.get(),
            Outcome::Cancelled(reason) => reason,
        };
        self.input.as_ref().map_or(0, |input| input.get().len()) + outcome.len() <= 256 << 10
    }
}

/// Where a View is shown, in the specification's terms.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum DisplayMode {
    /// In the chat, or docked beside it.
    Inline,
    /// Over the whole window.
    Fullscreen,
    /// Floating in a corner.
    Pip,
}

impl DisplayMode {
    /// Every mode.
    pub const ALL: [Self; 3] = [Self::Inline, Self::Fullscreen, Self::Pip];

    /// The mode with this name, if it is one.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|mode| mode.name() == name)
    }

    /// Its name on the wire.
    pub fn name(self) -> &'static str {
        match self {
            Self::Inline => "inline",
            Self::Fullscreen => "fullscreen",
            Self::Pip => "pip",
        }
    }
}

/// The answer to `view/outcome`.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Outcome {
    /// The whole `CallToolResult`.
    Result(Json),
    /// Why there is none.
    Cancelled(String),
}

/// The answer to `view/send`: what became of one message of a View.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Handled<J> {
    /// Ask the user, then send the message again with the answer.
    Ask(Prompt),
    /// Carry out the effect, then give the View the reply.
    Done {
        /// A JSON-RPC response. Notifications, responses and cancelled requests have none.
        reply: Option<J>,
        /// What only a page can do.
        effects: Vec<Effect>,
    },
}

/// Something that the host has allowed and the page carries out.
#[derive(Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Effect {
    /// Open this URL in a new tab.
    OpenLink(String),
    /// Save a file.
    Download {
        /// A name that is safe on every system.
        name: String,
        /// The bytes.
        base64: String,
    },
    /// Show this as the View's model context. Empty text means none.
    ShowContext(String),
}

/// A question for the user.
#[derive(Debug, Serialize)]
pub struct Prompt {
    /// What the App wants.
    pub kind: ConsentKind,
    /// The App's server.
    pub server: String,
    /// The App's title.
    pub title: String,
    /// The content: the message, URL, file names or addresses.
    pub text: String,
    /// Images among the content, as `data:` URLs.
    pub images: Vec<String>,
}

/// What an App needs consent for. "Always allow" is kept per server and kind.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ConsentKind {
    /// `ui/message`.
    Message,
    /// `ui/open-link`.
    Link,
    /// `ui/download-file`.
    Download,
    /// `sampling/createMessage`.
    Sampling,
    /// Private addresses, for a remote server's View.
    Network,
    /// The camera.
    Camera,
    /// The microphone.
    Microphone,
    /// The user's location.
    Geolocation,
}

impl ConsentKind {
    /// The kind with this name, if it is one.
    pub fn from_name(name: &str) -> Option<Self> {
        use ConsentKind::*;
        [Message, Link, Download, Sampling, Network, Camera, Microphone, Geolocation]
            .into_iter()
            .find(|kind| kind.name() == name)
    }

    /// Its name on the wire and in the store.
    pub fn name(self) -> &'static str {
        match self {
            Self::Message => "message",
            Self::Link => "link",
            Self::Download => "download",
            Self::Sampling => "sampling",
            Self::Network => "network",
            Self::Camera => "camera",
            Self::Microphone => "microphone",
            Self::Geolocation => "geolocation",
        }
    }
}

/// The user's answer to a [`Prompt`].
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Answer {
    /// This once.
    Allow,
    /// From now on.
    Always,
    /// No.
    Deny,
}

/// The answer to `catalog`, pushed again whenever it changes.
#[derive(Debug, Default, PartialEq, Serialize)]
pub struct PageCatalog {
    /// The public names of the model's tools that have a View.
    pub apps: Vec<String>,
    /// Apps that the user can open without the model.
    pub entrypoints: Vec<Entrypoint>,
    /// Servers' open questions to the user.
    pub questions: Vec<Question>,
}

/// An App that the user can open.
#[derive(Debug, PartialEq, Serialize)]
pub struct Entrypoint {
    /// The tool's public name.
    pub tool: String,
    /// Its title.
    pub title: String,
    /// Its server.
    pub server: String,
}

/// An MCP elicitation, ready to draw.
#[derive(Debug, PartialEq, Serialize)]
pub struct Question {
    /// Names it in `question/answer`.
    pub id: String,
    /// Who asks.
    pub server: String,
    /// The server's words.
    pub message: String,
    /// The page to open, in URL mode.
    pub url: Option<String>,
    /// The form, in form mode.
    pub fields: Vec<Field>,
}

/// One control of a [`Question`]'s form.
#[derive(Debug, PartialEq, Serialize)]
pub struct Field {
    /// The label.
    pub title: String,
    /// Help text.
    pub description: String,
    /// Attributes of the `<input>`, or of the `<select>` if there are options.
    pub attributes: Vec<(String, String)>,
    /// Each option's value, label and whether it starts selected.
    pub options: Vec<(String, String, bool)>,
}
