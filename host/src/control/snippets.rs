//! Ready-made configuration for each MCP client.

use serde::Serialize;
use serde_json::json;

/// An MCP client that Porthole can write configuration for.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, serde::Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum ClientKind {
    /// Claude Code.
    ClaudeCode,
    /// Cursor.
    Cursor,
    /// Cline.
    Cline,
    /// Visual Studio Code.
    Vscode,
    /// Codex.
    Codex,
}

impl ClientKind {
    /// Every client, in the order to offer them.
    pub const ALL: [Self; 5] =
        [Self::ClaudeCode, Self::Cursor, Self::Cline, Self::Vscode, Self::Codex];

    /// The product's name.
    pub fn title(self) -> &'static str {
        match self {
            Self::ClaudeCode => "Claude Code",
            Self::Cursor => "Cursor",
            Self::Cline => "Cline",
            Self::Vscode => "VS Code",
            Self::Codex => "Codex",
        }
    }

    /// The file that takes the snippet.
    pub fn file(self) -> &'static str {
        match self {
            Self::ClaudeCode => ".mcp.json",
            Self::Cursor => "~/.cursor/mcp.json",
            Self::Cline => "cline_mcp_settings.json",
            Self::Vscode => ".vscode/mcp.json",
            Self::Codex => "~/.codex/config.toml",
        }
    }

    /// The configuration that connects this client to `endpoint` with `token`.
    pub fn snippet(self, endpoint: &str, token: &str) -> String {
        let bearer = json!(format!("Bearer {token}"));
        let headers = json!({"Authorization": bearer});
        let server = |kind| json!({"dsh": {"type": kind, "url": endpoint, "headers": headers}});
        let config = match self {
            Self::ClaudeCode => json!({"mcpServers": server("http")}),
            Self::Cursor => json!({"mcpServers": {"dsh": {"url": endpoint, "headers": headers}}}),
            // With any other type, Cline tries the old SSE transport.
            Self::Cline => json!({"mcpServers": server("streamableHttp")}),
            Self::Vscode => json!({"servers": server("http")}),
            // A JSON string is a valid TOML string.
            Self::Codex => {
                let url = json!(endpoint);
                return format!(
                    "[mcp_servers.dsh]\nurl = {url}\nhttp_headers = {{ Authorization = {bearer} }}"
                );
            }
        };
        format!("{config:#}")
    }
}
