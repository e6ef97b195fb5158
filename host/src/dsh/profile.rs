//! What the user has set up in dsh itself.

use serde::Deserialize;
use serde_json::{Value, json};

use super::peer::parse;
use super::{Link, LinkError};

/// The plugin that the control server replaces.
pub const RICE_PACKAGE: &str = "dsh-rice-on-a-stick";

/// A row of dsh's profile.
#[derive(Clone, Debug, Deserialize)]
pub struct Row {
    /// The row's id in `cordis.patch.yml`.
    pub id: String,
    /// Whether the user has switched it off.
    pub disabled: bool,
    /// Its config. A running row's is evaluated, so it may hold secrets.
    pub config: Value,
}

impl Link {
    /// The rows of dsh's built-in MCP client. Each config describes one server, in our row's words.
    pub async fn built_in_mcp_rows(&self) -> Result<Vec<Row>, LinkError> {
        self.rows("dsh-mcp-client").await
    }

    /// The rows of `dsh-rice-on-a-stick`, whose config is our `control`.
    pub async fn rice_rows(&self) -> Result<Vec<Row>, LinkError> {
        self.rows(RICE_PACKAGE).await
    }

    async fn rows(&self, package: &str) -> Result<Vec<Row>, LinkError> {
        parse(&self.request("rows", &json!({ "name": package })).await?)
    }
}
