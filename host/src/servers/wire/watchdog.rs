//! Ends every server's process group when Porthole dies without the chance to do so itself.
//!
//! One shell reads the list of live groups from a pipe, which the kernel closes however Porthole
//! ends. A shell costs a fraction of the memory of a second Porthole. On Windows there is none:
//! a job object ends its processes when its last handle closes.

use std::collections::BTreeSet;
use std::io::{self, PipeWriter, Write};
use std::process::Stdio;
use std::sync::Arc;

use parking_lot::Mutex;
use process_wrap::tokio::{ChildWrapper, CommandWrap};
use tokio::process::Command;

/// Each line replaces the list. A line cut short by Porthole's death fails `read`, and is not used.
const SCRIPT: &str = r#"trap '' HUP INT TERM
while read -r line; do groups=$line; done
[ -n "$groups" ] || exit 0
for group in $groups; do kill -s TERM -- "-$group"; done
sleep 1
for group in $groups; do kill -s KILL -- "-$group"; done"#;

#[derive(Default)]
pub(in crate::servers) struct Watchdog(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    groups: BTreeSet<u32>,
    /// The shell's input, once there is a shell.
    pipe: Option<PipeWriter>,
}

impl Watchdog {
    /// Starts the leader of a new process group, and watches that group.
    pub(super) fn spawn(&self, command: &mut CommandWrap) -> io::Result<Box<dyn ChildWrapper>> {
        let mut state = self.0.lock();
        // The shell comes first, so that only one write stands between the spawn and its being watched.
        if cfg!(unix) && state.pipe.is_none() {
            let failed = |error| io::Error::other(format!("the watchdog did not start: {error}"));
            state.pipe = Some(self.start_shell().map_err(failed)?);
        }
        let child = command.spawn()?;
        state.groups.extend(child.id());
        state.send_groups();
        Ok(child)
    }

    /// Stops watching a group that has ended, whose number may be given to a stranger.
    pub(super) fn forget(&self, group: Option<u32>) {
        let mut state = self.0.lock();
        state.groups.retain(|watched| Some(*watched) != group);
        state.send_groups();
    }

    fn start_shell(&self) -> io::Result<PipeWriter> {
        let (input, pipe) = io::pipe()?;
        let mut command = Command::new("/bin/sh");
        command.args(["-c", SCRIPT, "porthole-watchdog"]).current_dir("/");
        command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        command.stdin(input).stdout(Stdio::null()).stderr(Stdio::null());
        // A signal to Porthole's own group must not take the watchdog along.
        #[cfg(unix)]
        command.process_group(0);
        let mut shell = command.spawn()?;

        let state = Arc::downgrade(&self.0);
        tokio::spawn(async move {
            let was_killed = shell.wait().await.is_ok_and(|status| status.code().is_none());
            let Some(watchdog) = state.upgrade().map(Self) else { return };
            let mut state = watchdog.0.lock();
            // A shell that gives up by itself would do so again, so that one waits for the next server.
            state.pipe = was_killed.then(|| watchdog.start_shell().ok()).flatten();
            state.send_groups();
        });
        Ok(pipe)
    }
}

impl State {
    fn send_groups(&mut self) {
        let line = self.groups.iter().map(u32::to_string).collect::<Vec<_>>().join(" ") + "\n";
        if let Some(pipe) = &mut self.pipe {
            // This fails only for a dead shell, whose successor gets the list.
            let _ = pipe.write_all(line.as_bytes());
        }
    }
}
