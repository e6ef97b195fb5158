//! Listing, watching and hashing files.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use crate::Result;

/// Makes cargo run this script again when the file, or anything in the folder, changes.
pub(crate) fn watch(path: &Path) {
    println!("cargo::rerun-if-changed={}", path.display());
}

/// The file itself, or all files in the folder but hidden ones, sorted.
pub(crate) fn below(path: &Path) -> Result<Vec<PathBuf>> {
    if path.is_file() {
        return Ok(vec![path.to_owned()]);
    }
    let mut files = Vec::new();
    for entry in fs::read_dir(path).map_err(|error| format!("{}: {error}", path.display()))? {
        let entry = entry?;
        if !entry.file_name().to_string_lossy().starts_with('.') {
            files.extend(below(&entry.path())?);
        }
    }
    files.sort();
    Ok(files)
}

/// The path from `base`, with forward slashes on every system.
pub(crate) fn relative_name(file: &Path, base: &Path) -> Result<String> {
    Ok(file.strip_prefix(base)?.to_string_lossy().replace('\\', "/"))
}

/// Changes with the files' names below `base` and with their contents. Not for security.
pub(crate) fn digest(base: &Path, files: &[PathBuf]) -> Result<String> {
    let mut hasher = DefaultHasher::new();
    for file in files {
        (relative_name(file, base)?, fs::read(file)?).hash(&mut hasher);
    }
    Ok(format!("{:016x}", hasher.finish()))
}
