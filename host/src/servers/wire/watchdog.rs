//! Ends every server's process group when Porthole dies without the chance to do so itself.
//!
//! One shell reads the list of live groups from a pipe, which the kernel closes however Porthole
//! ends. A shell costs a fraction of the memory of a second Porthole. On Windows there is none:
//! a job object ends its processes when its last handle closes.

use std::collections::BTreeSet;
use std::io;

use parking_lot::Mutex;
use process_wrap::tokio::{ChildWrapper, CommandWrap};

#[derive(Default)]
pub(in crate::servers) struct Watchdog {
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    groups: BTreeSet<u32>,
    #[cfg(unix)]
    shell: Option<std::process::Child>,
}

impl Watchdog {
    /// Starts the leader of a new process group, and watches that group.
    pub(super) fn spawn(&self, command: &mut CommandWrap) -> io::Result<Box<dyn ChildWrapper>> {
        let mut state = self.state.lock();
        // The shell comes first, so that only one write stands between the spawn and its being watched.
        state
            .send_groups()
            .map_err(|error| io::Error::other(format!("the watchdog did not start: {error}")))?;
        let child = command.spawn()?;
        state.groups.extend(child.id());
        state.send_groups()?;
        Ok(child)
    }

    /// Stops watching a group that has ended, whose number may be given to a stranger.
    pub(super) fn forget(&self, group: Option<u32>) {
        let mut state = self.state.lock();
        state.groups.retain(|watched| Some(*watched) != group);
        if let Err(error) = state.send_groups() {
            tracing::warn!("the watchdog did not start: {error}");
        }
    }
}

#[cfg(unix)]
impl State {
    /// Each line replaces the list. A line cut short by Porthole's death fails `read`, and is not used.
    const SCRIPT: &str = r#"trap '' HUP INT TERM
while read -r line; do groups=$line; done
[ -n "$groups" ] || exit 0
for group in $groups; do kill -s TERM -- "-$group"; done
sleep 1
for group in $groups; do kill -s KILL -- "-$group"; done"#;

    fn send_groups(&mut self) -> io::Result<()> {
        use std::io::Write;
        use std::os::unix::process::CommandExt;
        use std::process::{Command, Stdio};

        self.shell.take_if(|shell| !matches!(shell.try_wait(), Ok(None)));
        let shell = match &mut self.shell {
            Some(shell) => shell,
            absent => absent.insert(
                Command::new("/bin/sh")
                    .args(["-c", Self::SCRIPT, "porthole-watchdog"])
                    .env_clear()
                    .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
                    .current_dir("/")
                    // A signal to Porthole's own group must not take the watchdog along.
                    .process_group(0)
                    .stdin(Stdio::piped())
                    .stdout(Stdio::null())
                    .stderr(Stdio::null())
                    .spawn()?,
            ),
        };
        let line = self.groups.iter().map(u32::to_string).collect::<Vec<_>>().join(" ") + "\n";
        shell.stdin.as_ref().ok_or(io::ErrorKind::BrokenPipe)?.write_all(line.as_bytes())
    }
}

#[cfg(not(unix))]
impl State {
    fn send_groups(&mut self) -> io::Result<()> {
        Ok(())
    }
}
