//! The folder that holds everything Porthole keeps.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// A folder that exists and that only its owner can read.
#[derive(Clone, Debug)]
pub struct StateDir(Arc<Path>);

/// Keeps other processes and threads out until it is dropped.
#[derive(Debug)]
#[must_use = "the lock is released on drop"]
pub struct StateLock {
    _file: File,
}

impl StateDir {
    /// `$DSH_HOME/porthole`, created if need be.
    pub fn from_env() -> io::Result<Self> {
        Self::at(Self::dsh_home()?.join("porthole"))
    }

    /// dsh's own rule: `$DSH_HOME` unless it is blank, with `~` expanded; else `~/.dsh`.
    pub fn dsh_home() -> io::Result<PathBuf> {
        let configured = std::env::var_os("DSH_HOME");
        let configured = configured.filter(|path| !path.to_string_lossy().trim().is_empty());
        let path = PathBuf::from(configured.unwrap_or_else(|| "~/.dsh".into()));
        let Ok(rest) = path.strip_prefix("~") else { return std::path::absolute(path) };
        let home = std::env::home_dir();
        Ok(home
            .ok_or_else(|| io::Error::other("no home folder is known; set DSH_HOME"))?
            .join(rest))
    }

    /// The folder at `path`, created if need be.
    pub fn at(path: impl AsRef<Path>) -> io::Result<Self> {
        let path = path.as_ref();
        create_private(path).map_err(|error| explain("cannot create", path, &error))?;
        Ok(Self(path.into()))
    }

    /// The folder at `path` just as it is, if there is one.
    pub fn existing(path: &Path) -> Option<Self> {
        path.is_dir().then(|| Self(path.into()))
    }

    /// Where the folder is.
    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Replaces the file `name` with an owner-only one. After a crash it is whole: old or new.
    pub fn write_atomic(&self, name: &str, bytes: impl AsRef<[u8]>) -> io::Result<()> {
        let path = self.0.join(name);
        let write = || {
            let mut file = tempfile::NamedTempFile::new_in(&self.0)?;
            file.write_all(bytes.as_ref())?;
            file.as_file().sync_all()?;
            file.persist(&path)?;
            #[cfg(unix)]
            File::open(&self.0)?.sync_all()?;
            Ok(())
        };
        write().map_err(|error| explain("cannot write", &path, &error))
    }

    /// Blocks until this caller alone may change the file `name`.
    pub fn lock(&self, name: &str) -> io::Result<StateLock> {
        // A file of its own, since `write_atomic` replaces the one it protects.
        let path = self.0.join(format!("{name}.lock"));
        let lock = || {
            let file = File::options().create(true).append(true).read(true).open(&path)?;
            file.lock()?;
            Ok(StateLock { _file: file })
        };
        lock().map_err(|error| explain("cannot lock", &path, &error))
    }
}

fn create_private(path: &Path) -> io::Result<()> {
    fs::create_dir_all(path)?;
    #[cfg(unix)]
    fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o700))?;
    Ok(())
}

fn explain(action: &str, path: &Path, error: &io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("{action} {}: {error}", path.display()))
}

#[cfg(all(test, unix))]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn only_the_owner_can_read_the_folder_and_its_files() {
        let home = tempfile::tempdir().unwrap();
        let state = StateDir::at(home.path().join("a/porthole")).unwrap();
        state.write_atomic("file", "old").unwrap();
        state.write_atomic("file", "new").unwrap();
        let file = state.path().join("file");
        let mode = |path: &Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
        assert_eq!((mode(state.path()), mode(&file)), (0o700, 0o600));
        assert_eq!(fs::read_to_string(file).unwrap(), "new");
    }
}
