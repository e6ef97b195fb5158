//! `--watch`: waits until files have changed, and then until they have stopped changing.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use notify::{Event, RecommendedWatcher, RecursiveMode, Watcher};
use tokio::sync::Notify;

/// A build writes its files in a burst, which should cost one restart.
const QUIET: Duration = Duration::from_millis(250);
/// Below a watched folder, these change without changing the server.
const IGNORED: [&str; 3] = [".git", "node_modules", "__pycache__"];

pub(super) struct Watch {
    changed: Arc<Notify>,
    watched: Vec<Watched>,
}

impl Watch {
    pub(super) fn new(paths: &[PathBuf]) -> Result<Self> {
        let changed = Arc::new(Notify::new());
        let watchers = paths.iter().map(|path| {
            watcher(path, changed.clone())
                .with_context(|| format!("cannot watch {}", path.display()))
        });
        Ok(Self { watched: watchers.collect::<Result<_>>()?, changed })
    }

    pub(super) async fn changed(&mut self) {
        self.changed.notified().await;
        while tokio::time::timeout(QUIET, self.changed.notified()).await.is_ok() {}
        for watched in &mut self.watched {
            // It may be a new folder of the same name.
            if let Err(error) = watched.follow_folder() {
                tracing::warn!("cannot watch {} any more: {error}", watched.path.display());
            }
        }
    }
}

/// Editors and builds replace a file or folder rather than write to it, so its parent is watched too.
fn watcher(path: &Path, changed: Arc<Notify>) -> Result<Watched> {
    let path = path.canonicalize()?;
    let root = path.clone();
    let mut watcher = notify::recommended_watcher(move |event: notify::Result<Event>| {
        let counts = |path: &PathBuf| {
            let below = path.strip_prefix(&root);
            below.is_ok_and(|below| {
                !below.iter().any(|part| IGNORED.iter().any(|name| part == *name))
            })
        };
        if event.is_ok_and(|event| !event.kind.is_access() && event.paths.iter().any(counts)) {
            changed.notify_one();
        }
    })?;
    if let Some(parent) = path.parent() {
        watcher.watch(parent, RecursiveMode::NonRecursive)?;
    }
    let mut watched = Watched { path, watcher };
    watched.follow_folder()?;
    Ok(watched)
}

struct Watched {
    path: PathBuf,
    watcher: RecommendedWatcher,
}

impl Watched {
    fn follow_folder(&mut self) -> notify::Result<()> {
        if self.path.is_dir() {
            self.watcher.watch(&self.path, RecursiveMode::Recursive)
        } else {
            Ok(())
        }
    }
}
