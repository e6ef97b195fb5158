//! Config files named on the command line.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::document::SyntaxError;
use super::import::{Import, MAX_CONFIG_BYTES};
use super::placeholders::Variables;

/// Why a config file gave nothing.
#[derive(Debug, thiserror::Error)]
pub enum FileError {
    /// It could not be opened or read.
    #[error("cannot read {path}: {cause}", path = .0.display(), cause = .1)]
    Io(PathBuf, io::Error),
    /// It is no configuration.
    #[error("{path}:{line}: {cause}", path = .0.display(), line = .1.line, cause = .1.message)]
    Syntax(PathBuf, SyntaxError),
}

/// Reads a row from a file in any known format, and logs each problem with its line.
pub fn read_file(path: &Path) -> Result<Value, FileError> {
    let import = Import::from_file(path)?;
    import.log_problems(path);
    Ok(import.row)
}

impl Import {
    /// Reads a file in any known format. Its placeholders take their values from the environment.
    pub fn from_file(path: &Path) -> Result<Self, FileError> {
        let is_yaml = path.extension().is_some_and(|end| end == "yml" || end == "yaml");
        let parse = if is_yaml { Self::from_yaml } else { Self::from_text };
        read(path, |text| parse(text, Variables::OfFile(path)))
    }

    /// Logs each problem with its place in the file at `path`.
    pub fn log_problems(&self, path: &Path) {
        for located in &self.problems {
            tracing::warn!("{}:{}: {}", path.display(), located.line, located.problem);
        }
    }

    /// Reads only the `mcp-apps` row of a profile's `cordis.patch.yml`, which may have none.
    pub fn from_profile(path: &Path) -> Result<Self, FileError> {
        read(path, Self::from_patch)
    }
}

fn read(
    path: &Path,
    parse: impl FnOnce(&str) -> Result<Import, SyntaxError>,
) -> Result<Import, FileError> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_CONFIG_BYTES as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| FileError::Io(path.to_owned(), error))?;
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    let import = if bytes.len() > MAX_CONFIG_BYTES {
        Err(super::import::too_large())
    } else if malformed {
        let line = text.lines().position(|line| line.contains('\u{fffd}')).unwrap_or(0) + 1;
        Err(SyntaxError { line, message: "the text is not UTF-8; save the file as UTF-8".into() })
    } else {
        parse(&text)
    };
    import.map_err(|error| FileError::Syntax(path.to_owned(), error))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_utf_16_and_knows_the_workspace() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join(".vscode/mcp.json");
        std::fs::create_dir(folder.path().join(".vscode")).unwrap();
        let text =
            "\u{feff}{\"servers\":{\"a\":{\"command\":\"é\",\"cwd\":\"${workspaceFolder}\"}}}";
        let bytes: Vec<_> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        std::fs::write(&path, bytes).unwrap();
        let server = &read_file(&path).unwrap()["servers"][0];
        assert_eq!(server["command"], "é");
        assert_eq!(server["cwd"], folder.path().to_str().unwrap());

        std::fs::write(&path, b"{\n\"caf\xe9\": {} }").unwrap();
        let error = read_file(&path).unwrap_err().to_string();
        assert!(error.ends_with("mcp.json:2: the text is not UTF-8; save the file as UTF-8"));
    }
}
