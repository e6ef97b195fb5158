//! A stdio server's process and everything that it starts, from spawn to exit.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::sync::Arc;
use std::time::Duration;

use process_wrap::tokio::{ChildWrapper, CommandWrap, KillOnDrop};
use rmcp::model::ServerJsonRpcMessage;
use tokio::process::Command;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

use super::Seam;
use super::stdio::{Outbox, StdioTransport, read_log, read_messages};
use crate::servers::{Cause, secrets};

/// How long a server gets to exit once its input is closed, and again after SIGTERM.
const EXIT_GRACE: Duration = Duration::from_secs(1);
/// How long the last output of a dead server is waited for. Only a process that left the group holds its pipes longer.
const DRAIN_TIMEOUT: Duration = Duration::from_millis(500);
/// Messages read ahead of rmcp.
const INBOX_MESSAGES: usize = 32;

/// A running server. It ends when its seam is closed.
pub(in crate::servers) struct Process {
    transport: StdioTransport,
    keeper: JoinHandle<()>,
}

impl Process {
    pub(in crate::servers) async fn spawn(
        seam: &Arc<Seam>,
        program: &str,
        args: &[String],
        cwd: Option<&Path>,
        env: &BTreeMap<String, String>,
    ) -> Result<Self, Cause> {
        let server = &seam.server;
        let env =
            server.log.secrets.expand_all("env", env, server.shared.credentials.as_deref()).await?;
        server.log.secrets.add_args(args);
        if let Some(cwd) = cwd.filter(|cwd| !cwd.is_dir()) {
            return Err(Cause::Setup(format!("its cwd {} is not a folder", cwd.display())));
        }
        let mut command = Command::new(locate(program, cwd, &env)?);
        command.args(args).env_clear().envs(secrets::inherited_environment()).envs(env);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        if let Some(cwd) = cwd {
            command.current_dir(cwd);
        }
        let mut command = CommandWrap::from(command);
        command.wrap(KillOnDrop);
        #[cfg(unix)]
        command.wrap(process_wrap::tokio::ProcessGroup::leader());
        #[cfg(windows)]
        command.wrap(process_wrap::tokio::JobObject);

        let child = server.shared.watchdog.spawn(&mut command).map_err(|error| {
            Cause::Setup(format!("the command {program:?} cannot be started: {error}"))
        })?;
        let (inbox, received) = mpsc::channel(INBOX_MESSAGES);
        let outbox = Arc::new(Outbox::default());
        let keeper = tokio::spawn(keep(seam.clone(), child, outbox.clone(), inbox));
        Ok(Self {
            transport: StdioTransport {
                seam: seam.clone(),
                outbox,
                inbox: Arc::new(received.into()),
            },
            keeper,
        })
    }

    pub(in crate::servers) fn transport(&self) -> StdioTransport {
        self.transport.clone()
    }

    /// Returns once the whole process group is gone.
    pub(in crate::servers) async fn stop(self) {
        self.transport.seam.close(Cause::Stopped);
        drop(self.transport);
        let _ = self.keeper.await;
    }
}

fn locate(program: &str, cwd: Option<&Path>, env: &[(String, String)]) -> Result<PathBuf, Cause> {
    let is_path = |name: &str| name == "PATH" || cfg!(windows) && name.eq_ignore_ascii_case("PATH");
    let own_path = env.iter().find(|(name, _)| is_path(name)).map(|(_, paths)| paths.as_str());
    crate::program::find(program, own_path, cwd).ok_or_else(|| {
        Cause::Setup(format!("the command {program:?} was not found, or is not executable"))
    })
}

/// Serves the pipes until either side is done, then ends the group.
///
/// `inbox` is held until the seam has its cause, because closing it is what fails the running calls.
async fn keep(
    seam: Arc<Seam>,
    mut child: Box<dyn ChildWrapper>,
    outbox: Arc<Outbox>,
    inbox: mpsc::Sender<ServerJsonRpcMessage>,
) {
    let group = child.id();
    let pipes = (child.stdin().take(), child.stdout().take(), child.stderr().take());
    let (Some(stdin), Some(stdout), Some(stderr)) = pipes else {
        unreachable!("all three streams are piped")
    };
    let mut writer = task(async move { outbox.write_to(stdin).await });
    let mut reader = task({
        let (seam, inbox) = (seam.clone(), inbox.clone());
        async move { read_messages(&seam, stdout, &inbox).await }
    });
    let logger = task({
        let seam = seam.clone();
        async move { read_log(&seam, stderr).await }
    });

    tokio::select! {
        _ = child.wait() => {}
        _ = &mut reader => {}
        _ = &mut writer => {}
        _ = seam.closed() => {}
    }
    writer.abort();
    let status = end(child.as_mut()).await;
    seam.server.shared.watchdog.forget(group);
    let drained = async {
        for pipe in [reader, logger] {
            if !pipe.is_finished() {
                let _ = pipe.await;
            }
        }
    };
    let _ = timeout(DRAIN_TIMEOUT, drained).await;
    seam.close(Cause::Exited(match status {
        Some(status) => format!("its process ended ({status})"),
        None => "its process closed its input or output, and was stopped".to_owned(),
    }));
}

fn task(work: impl Future<Output = ()> + Send + 'static) -> AbortOnDropHandle<()> {
    AbortOnDropHandle::new(tokio::spawn(work))
}

/// Ends the group, gently at first. Returns the server's status if it exited by itself.
async fn end(child: &mut dyn ChildWrapper) -> Option<ExitStatus> {
    let status = timeout(EXIT_GRACE, child.wait()).await.ok().and_then(Result::ok);
    // Signals fail only for a group that is already empty.
    #[cfg(unix)]
    {
        const SIGTERM: i32 = 15;
        if child.signal(SIGTERM).is_ok() {
            // Where the server itself is gone, its children get just a moment.
            let _ = timeout(EXIT_GRACE, child.wait()).await;
            tokio::time::sleep(EXIT_GRACE / 20).await;
        }
    }
    let _ = child.start_kill();
    let _ = timeout(EXIT_GRACE, child.wait()).await;
    status
}
