//! What a dsh has: models, presets, workspaces, sessions, tools and commands.

use std::collections::HashMap;

use futures_util::StreamExt;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{ApprovalPolicy, Header, Model, Result, Sandbox, Sessions, read};
use crate::dsh::link::if_present;
use crate::dsh::{Arg, LinkError};

/// The models on offer.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ModelCatalog {
    /// The user's default.
    pub default: Value,
    /// The ids of the providers that can take a request.
    pub routable_providers: Vec<String>,
    /// The providers that listed their models.
    #[serde(rename = "groups")]
    pub providers: Vec<Provider>,
    /// Those that could not, each as `{id, name, message}`.
    pub failures: Vec<Value>,
}

/// A provider and its models.
#[derive(Deserialize, Serialize)]
pub struct Provider {
    /// Its id.
    pub id: String,
    name: String,
    models: Vec<ListedModel>,
}

#[derive(Deserialize, Serialize)]
struct ListedModel {
    id: String,
    name: String,
    #[serde(skip_serializing)]
    reasoning: Option<Value>,
    #[serde(skip_deserializing, flatten)]
    efforts: serde_json::Map<String, Value>,
}

/// An agent preset.
#[derive(Deserialize, Serialize)]
pub struct Preset {
    /// Its id.
    pub id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    description: Option<String>,
}

/// A named pair of sandbox and approval policy.
#[derive(Deserialize, Serialize)]
pub struct Permission {
    /// Its id.
    #[serde(default)]
    pub id: String,
    /// Its sandbox.
    pub sandbox: Sandbox,
    /// Its approval policy.
    #[serde(rename(serialize = "approvalPolicy"))]
    pub approval: ApprovalPolicy,
    #[serde(skip_serializing_if = "Option::is_none")]
    description: Option<String>,
}

/// The workspaces of dsh's sidebar.
#[derive(Deserialize)]
pub struct Workspaces {
    /// In the sidebar's order.
    pub items: Vec<Workspace>,
    /// The ids of archived sessions.
    #[serde(rename = "archivedSessionIds")]
    pub archived: Vec<String>,
}

/// A directory and its sessions.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Workspace {
    /// Its id.
    #[serde(rename = "workspaceId")]
    pub id: String,
    /// The directory.
    pub path: String,
    /// Its sessions.
    pub session_ids: Vec<String>,
}

/// What dsh knows of a session without reading its log.
pub struct SessionSummary {
    /// Its header.
    pub header: Header,
    /// Whether it is loaded.
    pub live: bool,
    /// Its title.
    pub title: Option<String>,
    /// The model of its next request.
    pub model: Option<Model>,
    /// Its preset.
    pub preset: Option<String>,
}

/// A session that another one started as its subagent.
#[derive(Deserialize, Serialize)]
pub struct Subagent {
    /// Its session id.
    #[serde(rename(serialize = "sessionId"))]
    pub id: String,
    /// 1 for a direct child.
    pub depth: u64,
    /// Its mode, label, activity and parent, as far as dsh knows them.
    #[serde(flatten)]
    pub details: serde_json::Map<String, Value>,
}

/// A slash command, or a tool.
#[derive(Deserialize, Serialize)]
pub struct Command {
    name: String,
    description: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    input: Option<Value>,
}

impl ModelCatalog {
    /// Every model, as `provider/model`.
    pub fn routes(&self) -> Vec<String> {
        let providers = self.providers.iter();
        providers.flat_map(|p| p.models.iter().map(|m| format!("{}/{}", p.id, m.id))).collect()
    }
}

impl Sessions {
    /// The models on offer.
    pub async fn models(&self) -> Result<ModelCatalog> {
        // Providers and presets register one by one while dsh starts.
        self.booted().await?;
        let mut catalog: ModelCatalog =
            read(self.invoke("session", "modelCatalog", json!({})).await?)?;
        for model in catalog.providers.iter_mut().flat_map(|provider| &mut provider.models) {
            let reasoning = model.reasoning.take().unwrap_or_default();
            let renamed =
                [("efforts", "reasoningEfforts"), ("defaultEffort", "defaultReasoningEffort")];
            for (theirs, ours) in renamed {
                model
                    .efforts
                    .extend(reasoning.get(theirs).map(|value| (ours.into(), value.clone())));
            }
        }
        Ok(catalog)
    }

    /// Checks a model's reasoning effort and fills in its default, where dsh can.
    pub async fn resolve_model(&self, model: &Model) -> Result<Model> {
        let resolved = self.link.call("llm.resolveCallConfig", &[Arg::Json(json!(model))]).await;
        if_present(resolved)?.map_or_else(|| Ok(model.clone()), read)
    }

    /// The agent presets.
    pub async fn presets(&self) -> Result<Vec<Preset>> {
        self.booted().await?;
        self.link.call("agentPresets.name", &[]).await?;
        read(self.link.invoke("agentPresets", "list", json!({})).await?["presets"].take())
    }

    /// The permission presets, and the id of the default one.
    pub async fn permissions(&self) -> Result<(Vec<Permission>, String)> {
        let mut catalog = self.link.call("permissionPresets.catalog", &[]).await?;
        let mut permissions = Vec::new();
        for option in read::<Vec<Value>>(catalog["options"].take())? {
            let id = [Arg::Json(option["value"].clone())];
            let spec = read(self.link.call("permissionPresets.resolve", &id).await?)?;
            permissions.push(Permission { id: read(option["value"].clone())?, ..spec });
        }
        Ok((permissions, read(catalog["defaultPreset"].take())?))
    }

    /// The workspaces.
    pub async fn workspaces(&self) -> Result<Workspaces> {
        self.require("workspace").await?;
        let first = self.link.stream("workspace", "follow", json!({})).next().await;
        read(first.ok_or(LinkError::Closed)??["value"].take())
    }

    /// The header of every session, newest first.
    pub async fn headers(&self) -> Result<Vec<Header>> {
        let records: Vec<Value> =
            read(self.link.call("sessionQuery.listSessions", &[Arg::Signal]).await?)?;
        let headers = records.into_iter().map(|mut record| read(record["header"].take()));
        let mut headers: Vec<Header> = headers.collect::<Result<_>>()?;
        headers.sort_by(|a, b| (b.created_at, &b.id).cmp(&(a.created_at, &a.id)));
        Ok(headers)
    }

    /// Every session, newest first. A cold one has what dsh's cache remembers.
    pub async fn summaries(&self) -> Result<Vec<SessionSummary>> {
        let listed = self.invoke("session", "list", json!({"_request": {}}));
        let (headers, listed) = tokio::try_join!(self.headers(), listed)?;
        let items = listed["items"].as_array().into_iter().flatten();
        let rows: HashMap<_, _> = items.map(|item| (item["sessionId"].as_str(), item)).collect();
        let summarize = |header: Header| {
            let row = rows.get(&Some(header.id.as_str())).copied().unwrap_or(&Value::Null);
            let known = &row["projections"]["values"];
            SessionSummary {
                live: row["agentAvailable"] == true,
                title: known["title"].as_str().map(Into::into),
                model: Model::deserialize(&known["modelSelection"]["next"]).ok(),
                preset: known["agentPreset"]
                    .as_str()
                    .or(header.agent_preset.as_deref())
                    .map(Into::into),
                header,
            }
        };
        Ok(headers.into_iter().map(summarize).collect())
    }

    /// The titles of these sessions, in order, read from their logs.
    pub async fn titles(&self, sessions: &[&str]) -> Result<Vec<Option<String>>> {
        let args = [Arg::json(sessions), Arg::Signal];
        let found: Vec<Value> =
            read(self.link.call("sessionQuery.readTitleSnapshots", &args).await?)?;
        Ok(found
            .iter()
            .map(|one| one["value"]["title"]["title"].as_str().map(Into::into))
            .collect())
    }

    /// Every subagent below a session.
    pub async fn subagents(&self, session: &str) -> Result<Vec<Subagent>> {
        read(self.link.call("subagents.listDescendants", &[Arg::json(session), Arg::Signal]).await?)
    }

    /// The tools that every preset gets.
    pub async fn global_tools(&self) -> Result<Vec<Command>> {
        read(self.link.call("tools.schemas", &[]).await?)
    }

    /// A session's slash commands. A cold session is woken.
    pub async fn commands(&self, session: &str) -> Result<Vec<Command>> {
        read(self.link.invoke("commands", "list", json!({"agentId": session})).await?)
    }
}
