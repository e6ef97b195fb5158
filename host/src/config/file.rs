//! Config files.

use std::path::Path;

use serde_json::Value;

/// Why a config file could not be read.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct FileError(String);

/// Reads a row from a YAML or JSON file.
pub fn read_file(path: &Path) -> Result<Value, FileError> {
    let fail = |error: &dyn std::fmt::Display| FileError(format!("{}: {error}", path.display()));
    let text = std::fs::read_to_string(path).map_err(|error| fail(&error))?;
    serde_saphyr::from_str(&text).map_err(|error| fail(&error))
}
