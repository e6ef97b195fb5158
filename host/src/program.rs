//! Finds the programs that Porthole runs.

use std::env;
use std::path::{Path, PathBuf, absolute};

/// Looks as a shell would, on `own_path` or else our `PATH`. On Windows, spawning alone would not
/// find `npx`, which is `npx.cmd`. `porthole` itself need be on neither.
pub(crate) fn find(name: &str, own_path: Option<&str>, cwd: Option<&Path>) -> Option<PathBuf> {
    let paths = own_path.map(Into::into).or_else(|| env::var_os("PATH"));
    // Absolute, since the child would read a relative path from its own folder.
    let cwd = absolute(cwd.unwrap_or(".".as_ref())).unwrap_or_default();
    let itself = || env::current_exe().ok().filter(|_| name == "porthole");
    which::which_in(name, paths, cwd).ok().or_else(itself)
}
