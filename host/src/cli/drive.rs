//! `porthole drive`: the MCP client alone, for conformance runs and for debugging a connection.
//!
//! Each input line is `{id, op, ...}` and gets `{id, result}` or `{id, error}`. Lines without an
//! `id` report the catalogue, events, open questions and progress.

use std::collections::HashMap;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, bail};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::task::AbortHandle;

use crate::config::{self, Settings, StateDir};
use crate::servers::{Catalog, RequestOptions, ServerError, Servers, Subscription};

/// Send requests to the configured servers, one JSON object a line
#[derive(clap::Args)]
#[command(hide = true)]
pub(super) struct Args {
    /// A file that lists the servers
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

#[derive(Deserialize)]
struct Order {
    id: u64,
    op: String,
    #[serde(default)]
    server: String,
    /// A method, a URI, a question's id or an order's id, according to `op`.
    #[serde(default)]
    target: String,
    params: Option<Box<RawValue>>,
    session: Option<String>,
}

struct Driver {
    settings: Settings,
    servers: Servers,
    running: Mutex<HashMap<u64, AbortHandle>>,
    subscriptions: Mutex<HashMap<u64, Subscription>>,
}

impl Args {
    pub(super) async fn run(self) -> anyhow::Result<ExitCode> {
        let row = self.config.as_deref().map(config::read_file).transpose()?;
        let state = StateDir::from_env()?;
        let settings = Settings::open(state.clone(), row.unwrap_or_else(|| json!({})));
        let servers = Servers::start(settings.subscribe(), state, None, Default::default());
        tokio::spawn(report_changes(servers.clone()));
        let driver = Arc::new(Driver {
            settings,
            servers,
            running: Mutex::default(),
            subscriptions: Mutex::default(),
        });
        let mut lines = BufReader::new(tokio::io::stdin()).lines();
        while let Some(line) = lines.next_line().await? {
            let order: Order =
                serde_json::from_str(&line).context("an input line is not an order")?;
            driver
                .running
                .lock()
                .insert(order.id, tokio::spawn(driver.clone().answer(order)).abort_handle());
        }
        driver.servers.shutdown().await;
        Ok(ExitCode::SUCCESS)
    }
}

impl Driver {
    async fn answer(self: Arc<Self>, order: Order) {
        let id = order.id;
        match self.obey(order).await {
            Ok(result) => println!(r#"{{"id":{id},"result":{result}}}"#),
            Err(error) => {
                let rpc = error.downcast_ref().and_then(ServerError::rpc);
                println!("{}", json!({ "id": id, "error": error.to_string(), "rpc": rpc }));
            }
        }
        self.running.lock().remove(&id);
    }

    async fn obey(&self, order: Order) -> anyhow::Result<Box<RawValue>> {
        let Order { id, op, server, target, params, session } = order;
        let value =
            || serde_json::from_str::<Value>(params.as_deref().map_or("null", RawValue::get));
        let servers = &self.servers;
        let mut result = Value::Null;
        match op.as_str() {
            "request" => {
                let progress =
                    move |progress| println!("{}", json!({ "progress": progress, "of": id }));
                let options = RequestOptions { progress: Some(Box::new(progress)), session };
                return Ok(servers.request(&server, &target, params.as_deref(), options).await?);
            }
            "subscribe" => {
                let subscription = servers.subscribe_resource(&server, &target).await?;
                self.subscriptions.lock().insert(id, subscription);
            }
            "cancel" => {
                let id = target.parse()?;
                self.running.lock().remove(&id).inspect(|task| task.abort());
                self.subscriptions.lock().remove(&id);
            }
            "configure" => self.settings.set_row(value()?),
            "restart" => servers.restart(&server),
            "answer" => servers.answer_elicitation(&target, value()?)?,
            "signIn" => result = json!(servers.sign_in(&server).await?),
            "signOut" => servers.sign_out(&server).await?,
            "log" => result = json!(servers.stderr_tail(&server)),
            _ => bail!("there is no op {op:?}"),
        }
        Ok(to_raw_value(&result)?)
    }
}

async fn report_changes(servers: Servers) {
    let (mut catalog, mut questions, mut events) =
        (servers.catalog(), servers.elicitations(), servers.events());
    catalog.mark_changed();
    loop {
        let report = tokio::select! {
            biased;
            Ok(()) = catalog.changed() => json!({ "catalog": describe(&catalog.borrow_and_update()) }),
            Ok(()) = questions.changed() => json!({ "questions": *questions.borrow_and_update() }),
            event = events.recv() => match event {
                Ok(event) => json!({ "event": format!("{} {:?}", event.server, event.kind) }),
                Err(_) => continue,
            },
        };
        println!("{report}");
    }
}

fn describe(catalog: &Catalog) -> Value {
    let servers = catalog.servers.iter().map(|server| {
        let tools = server.tools.iter().map(|tool| {
            json!({ "name": tool.name, "visibility": tool.visibility, "disabled": tool.disabled, "schema": tool.input_schema })
        });
        let description = json!({
            "state": format!("{:?}", server.state),
            "generation": server.generation,
            "tools": tools.collect::<Value>(),
            "capabilities": server.capabilities,
            "instructions": server.instructions,
            "problems": server.problems,
        });
        (server.config.name.as_str(), description)
    });
    servers.collect()
}
