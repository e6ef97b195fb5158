//! What a session may do through the native tools: nothing that it could not do itself.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use super::Core;
use super::error::{Code, Error, Result};
use super::limits::{MAX_DELEGATION_DEPTH, MAX_DELEGATIONS};
use super::log::{Session, State};
use super::store::Delegation;
use crate::dsh::sessions::{ApprovalPolicy, Sandbox};

/// Slash commands run with the user's authority. These change no rights.
const HARMLESS_COMMANDS: &[&str] = &["compact", "goal", "plan"];

/// A session that calls a native tool.
pub(super) struct Caller {
    pub(super) id: String,
    pub(super) rights: Rights,
    /// The caller, then each session whose subagent the one before is.
    line: Vec<Arc<Session>>,
}

/// What a session can do.
#[derive(Clone)]
pub(super) struct Rights {
    pub(super) sandbox: Sandbox,
    pub(super) policy: ApprovalPolicy,
    pub(super) cwd: PathBuf,
    pub(super) preset: Option<String>,
}

/// Which session waits on which, as `(wait, waiter, awaited)`.
#[derive(Default)]
pub(super) struct Waits(Mutex<Vec<(uuid::Uuid, String, String)>>);

/// Ends its entries in [`Waits`] on drop.
#[must_use]
pub(super) struct Waiting<'a>(&'a Waits, uuid::Uuid);

impl Caller {
    pub(super) async fn identify(core: &Core, id: &str) -> Result<Self> {
        if id.is_empty() {
            return Err(forbidden("these tools work only inside a session"));
        }
        let mut line = Vec::new();
        let mut next = Some(id.to_owned());
        while let Some(id) = next {
            let session = core.tracker.get(&id).await?;
            let header = session.state().header.clone();
            next = header.parent_session.filter(|_| header.origin.is_some());
            line.push(session);
        }
        let state = line[0].state();
        let mut rights = Rights::of(&state);
        // What is unknown counts against the caller, and a child would escape the caller's reviewer.
        rights.sandbox = match state.ledger.sandbox {
            Some(Sandbox::DangerFullAccess) if state.ledger.reviewed => Sandbox::WorkspaceWrite,
            sandbox => sandbox.unwrap_or(Sandbox::ReadOnly),
        };
        drop(state);
        Ok(Self { id: id.into(), rights, line })
    }

    /// Refuses rights that the caller lacks.
    pub(super) fn may_grant(&self, rights: &Rights) -> Result<()> {
        match self.rights.excess(rights) {
            None => Ok(()),
            Some(excess) => Err(forbidden(&format!(
                "a session cannot create or drive one with wider rights than its own: {excess}"
            ))),
        }
    }

    pub(super) fn may_run(&self, command: &str) -> Result<()> {
        if self.rights.is_full() || HARMLESS_COMMANDS.contains(&command) {
            return Ok(());
        }
        let allowed = HARMLESS_COMMANDS.join(", ");
        Err(forbidden(&format!("without full access, a session can run only {allowed}")))
    }

    /// An approval lets a command out of its sandbox, so granting one takes full access.
    pub(super) fn may_approve(&self, core: &Core, session: &Session) -> Result<()> {
        let mut ancestor = Some(session.id.clone());
        while let Some(id) = ancestor {
            if self.is(&id) {
                return Err(forbidden(
                    "a session cannot answer its own or its children's approvals",
                ));
            }
            ancestor = core.store.creator(&id)?;
        }
        match self.rights.is_full() {
            true => Ok(()),
            false => Err(forbidden("only a session with full access can answer approvals")),
        }
    }

    /// Whether `session` is the caller, or works through the caller as its subagent.
    pub(super) fn is(&self, session: &str) -> bool {
        self.line.iter().any(|own| own.id == session)
    }

    /// Accounts for one more session or request made on behalf of the caller's turn.
    pub(super) fn delegate(&self, core: &Core) -> Result<Delegation> {
        let top = self.line.last().expect("the line starts with the caller");
        let state = top.state();
        // A turn that dsh started by itself continues the last one that was asked for.
        let turn = state.ledger.turns.iter().rfind(|turn| turn.prompts.iter().any(Option::is_some));
        let number = turn.map_or(0, |turn| turn.number);
        let mut from = Delegation { origin: format!("{}#{number}", top.id), depth: 0 };
        for request in turn.iter().flat_map(|turn| &turn.prompts).flatten() {
            let inherited = core.store.request(request)?.and_then(|sent| sent.delegation);
            from = inherited.filter(|inherited| inherited.depth > from.depth).unwrap_or(from);
        }
        let limit = if from.depth >= MAX_DELEGATION_DEPTH {
            format!("work can be handed on {MAX_DELEGATION_DEPTH} times at most")
        } else if core.store.delegations(&from.origin)? >= MAX_DELEGATIONS {
            format!("one turn can lead to {MAX_DELEGATIONS} sessions and requests at most")
        } else {
            return Ok(Delegation { depth: from.depth + 1, ..from });
        };
        Err(Code::LimitReached.because(limit))
    }

    /// Notes that the caller waits on `sessions`, unless that could never end.
    pub(super) fn wait_on<'a>(&self, core: &'a Core, sessions: &[&str]) -> Result<Waiting<'a>> {
        let waiters: Vec<_> = self.line.iter().map(|session| session.id.as_str()).collect();
        core.waits.add(&waiters, sessions)
    }
}

impl Rights {
    /// What is unknown counts as the widest.
    pub(super) fn of(state: &State) -> Self {
        Self {
            sandbox: state.ledger.sandbox.unwrap_or(Sandbox::DangerFullAccess),
            policy: state.ledger.policy.unwrap_or(ApprovalPolicy::Ask),
            cwd: state.header.cwd.as_deref().map(real_path).unwrap_or_default(),
            preset: state.preset().map(Into::into),
        }
    }

    pub(super) fn excludes(&self, policy: ApprovalPolicy) -> bool {
        !self.is_full() && policy > self.policy
    }

    fn is_full(&self) -> bool {
        self.sandbox == Sandbox::DangerFullAccess
    }

    /// How `other` goes beyond these rights, if it does.
    fn excess(&self, other: &Self) -> Option<&'static str> {
        match () {
            () if self.is_full() => None,
            () if other.sandbox > self.sandbox => Some("its sandbox is wider"),
            () if self.excludes(other.policy) => Some("it may ask for approvals"),
            () if self.cwd.as_os_str().is_empty() || !other.cwd.starts_with(&self.cwd) => {
                Some("its directory is outside the caller's")
            }
            // A preset decides the tools, and some tools reach past the sandbox.
            () if other.preset != self.preset => Some("it has another preset"),
            () => None,
        }
    }
}

impl Waits {
    fn add(&self, waiters: &[&str], awaited: &[&str]) -> Result<Waiting<'_>> {
        let mut edges = self.0.lock();
        let mut reached = awaited.to_vec();
        let mut index = 0;
        while let Some(&session) = reached.get(index) {
            if waiters.contains(&session) {
                let cause = "a session cannot wait on itself, or on one that waits on it";
                return Err(Code::WaitCycle.because(cause));
            }
            for (_, _, next) in edges.iter().filter(|(_, waiter, _)| waiter == session) {
                if !reached.contains(&next.as_str()) {
                    reached.push(next);
                }
            }
            index += 1;
        }
        let wait = uuid::Uuid::new_v4();
        for waiter in waiters {
            edges.extend(awaited.iter().map(|&session| (wait, (*waiter).into(), session.into())));
        }
        Ok(Waiting(self, wait))
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.0.lock().retain(|(wait, ..)| *wait != self.1);
    }
}

/// A path in the form that paths compare by: links resolved, and on Windows one case and separator.
pub(super) fn real_path(path: &str) -> PathBuf {
    Path::new(path).canonicalize().unwrap_or_else(|_| path.into())
}

pub(super) fn forbidden(cause: &str) -> Error {
    Code::Forbidden.because(cause)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_that_closes_a_cycle_is_refused() {
        let waits = Waits::default();
        assert!(waits.add(&["a"], &["a"]).is_err());
        assert!(waits.add(&["subagent", "a"], &["a"]).is_err());
        let first = waits.add(&["a"], &["b"]).ok();
        let _second = waits.add(&["b"], &["x", "c"]).ok();
        assert!(waits.add(&["c"], &["a"]).is_err());
        drop(first);
        assert!(waits.add(&["c"], &["a"]).is_ok());
    }

    #[test]
    fn rights_never_widen() {
        let own = Rights {
            sandbox: Sandbox::WorkspaceWrite,
            policy: ApprovalPolicy::Never,
            cwd: "/work/app".into(),
            preset: Some("standard".into()),
        };
        let exceeds = |change: fn(&mut Rights)| {
            let mut other = own.clone();
            change(&mut other);
            own.excess(&other).is_some()
        };
        assert!(!exceeds(|other| other.cwd.push("src")));
        assert!(!exceeds(|other| other.sandbox = Sandbox::ReadOnly));
        assert!(exceeds(|other| other.cwd = "/work/app2".into()));
        assert!(exceeds(|other| other.sandbox = Sandbox::DangerFullAccess));
        assert!(exceeds(|other| other.policy = ApprovalPolicy::Ask));
        assert!(exceeds(|other| other.preset = Some("cordis".into())));
    }
}
