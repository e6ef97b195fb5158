//! Bearer tokens. Only hashes are kept, so reading the state folder gives no token.
//!
//! Each token is one file, named by its hash. Minting and revoking therefore need no lock and no
//! running server, and apply to the very next request.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

const FORMAT: u32 = 1;
const ID_LENGTH: usize = 8;
const MAX_NAME_CHARS: usize = 64;

/// The tokens of one state folder.
#[derive(Clone)]
pub struct Tokens {
    folder: PathBuf,
}

/// What is known of a token after it was shown.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TokenInfo {
    /// The start of its hash.
    pub id: String,
    /// What its owner called it.
    pub name: String,
    /// When it was minted, in epoch milliseconds.
    pub created_at: u64,
}

/// A token that is revoked on drop. If its process is killed, the next listing removes it.
#[must_use]
pub struct TemporaryToken {
    /// The bearer token.
    pub secret: String,
    path: PathBuf,
    _held: File,
}

/// Why a token could not be minted, listed or revoked.
#[derive(Debug, thiserror::Error)]
pub enum TokenError {
    /// The name is empty, too long or not one line.
    #[error("a token's name must be one line of 1 to {MAX_NAME_CHARS} characters")]
    BadName,
    /// No token has that id or name.
    #[error("no token has the id or name {0:?}")]
    Unknown(String),
    /// Several tokens have that name.
    #[error("several tokens are named {0:?}; revoke one by its id")]
    Ambiguous(String),
    /// The folder cannot be read or written.
    #[error("cannot use the token folder {0}: {1}")]
    Folder(PathBuf, io::Error),
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct Record {
    version: u32,
    name: String,
    created_at: u64,
    temporary: bool,
}

impl Tokens {
    /// The tokens kept under the state folder at `state`.
    pub fn new(state: &Path) -> Self {
        Self { folder: state.join("control-tokens") }
    }

    /// Mints a token. The secret returned cannot be read again.
    pub fn create(&self, name: &str) -> Result<String, TokenError> {
        Ok(self.mint(name, false)?.0)
    }

    /// Mints a token for the life of this process.
    pub fn create_temporary(&self, name: &str) -> Result<TemporaryToken, TokenError> {
        self.list()?;
        let (secret, file) = self.mint(name, true)?;
        Ok(TemporaryToken { path: self.path_of(&secret), secret, _held: file })
    }

    /// Every token, oldest first.
    pub fn list(&self) -> Result<Vec<TokenInfo>, TokenError> {
        Ok(self.scan().map_err(|e| self.failed(e))?.into_iter().map(|(_, info)| info).collect())
    }

    /// Revokes the token with this id, or the only one with this name.
    pub fn revoke(&self, id_or_name: &str) -> Result<(), TokenError> {
        let mut found = self.scan().map_err(|error| self.failed(error))?;
        found.retain(|(_, info)| info.id == id_or_name || info.name == id_or_name);
        match found.as_slice() {
            [] => Err(TokenError::Unknown(id_or_name.into())),
            [(path, _)] => fs::remove_file(path).map_err(|error| self.failed(error)),
            _ => Err(TokenError::Ambiguous(id_or_name.into())),
        }
    }

    /// The name of the token `secret`, if it is one.
    pub(super) fn verify(&self, secret: &str) -> Option<String> {
        Some(read_record(&self.path_of(secret))?.name)
    }

    fn mint(&self, name: &str, temporary: bool) -> Result<(String, File), TokenError> {
        let name = name.trim();
        if !(1..=MAX_NAME_CHARS).contains(&name.chars().count()) || name.contains(char::is_control)
        {
            return Err(TokenError::BadName);
        }
        let record =
            Record { version: FORMAT, name: name.into(), created_at: super::now_ms(), temporary };
        let write = || {
            let secret = format!("porthole_{}", crate::random_id());
            fs::create_dir_all(&self.folder)?;
            let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
            file.write_all(&serde_json::to_vec(&record)?)?;
            file.as_file().sync_all()?;
            file.as_file().lock_shared()?;
            let file = file.persist(self.path_of(&secret))?;
            Ok((secret, file))
        };
        write().map_err(|error| self.failed(error))
    }

    fn scan(&self) -> io::Result<Vec<(PathBuf, TokenInfo)>> {
        let entries = match fs::read_dir(&self.folder) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries?,
        };
        let mut found = Vec::new();
        for entry in entries {
            let path = entry?.path();
            let hash = path.file_name().and_then(|name| name.to_str()?.strip_suffix(".json"));
            let Some(id) = hash.and_then(|hash| hash.get(..ID_LENGTH)) else { continue };
            let Some(record) = read_record(&path) else { continue };
            if record.temporary && File::open(&path).is_ok_and(|file| file.try_lock().is_ok()) {
                // Another listing may be removing it too.
                fs::remove_file(&path).ok();
                continue;
            }
            let info =
                TokenInfo { id: id.into(), name: record.name, created_at: record.created_at };
            found.push((path, info));
        }
        found.sort_by_key(|(_, info)| info.created_at);
        Ok(found)
    }

    fn path_of(&self, secret: &str) -> PathBuf {
        self.folder.join(format!("{}.json", hex::encode(Sha256::digest(secret))))
    }

    fn failed(&self, error: io::Error) -> TokenError {
        TokenError::Folder(self.folder.clone(), error)
    }
}

impl Drop for TemporaryToken {
    fn drop(&mut self) {
        // It may have been revoked already.
        fs::remove_file(&self.path).ok();
    }
}

/// A newer format may narrow what its token allows, so it admits nobody here.
fn read_record(path: &Path) -> Option<Record> {
    let record: Record = serde_json::from_slice(&fs::read(path).ok()?).ok()?;
    (record.version <= FORMAT).then_some(record)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_in_the_folder_is_a_token() {
        let state = tempfile::tempdir().unwrap();
        let tokens = Tokens::new(state.path());
        let secret = tokens.create("laptop").unwrap();
        assert_eq!(tokens.verify(&secret).as_deref(), Some("laptop"));
        let file = fs::read_dir(&tokens.folder).unwrap().next().unwrap().unwrap().path();
        assert!(!fs::read_to_string(&file).unwrap().contains(&secret));
        assert_eq!(tokens.verify(file.file_stem().unwrap().to_str().unwrap()), None);
        assert_eq!(tokens.verify(""), None);
    }

    #[test]
    fn revoking_takes_an_id_or_an_unambiguous_name() {
        let state = tempfile::tempdir().unwrap();
        let tokens = Tokens::new(state.path());
        let secrets = ["ci", "ci"].map(|name| tokens.create(name).unwrap());
        assert!(matches!(tokens.revoke("ci"), Err(TokenError::Ambiguous(_))));
        tokens.revoke(&tokens.list().unwrap()[0].id).unwrap();
        tokens.revoke("ci").unwrap();
        assert!(secrets.iter().all(|secret| tokens.verify(secret).is_none()));
        assert!(matches!(tokens.revoke("ci"), Err(TokenError::Unknown(_))));
        assert!(matches!(tokens.create("a\nb"), Err(TokenError::BadName)));
    }

    #[test]
    fn a_temporary_token_ends_with_its_holder() {
        let state = tempfile::tempdir().unwrap();
        let tokens = Tokens::new(state.path());
        let held = tokens.create_temporary("bridge").unwrap();
        assert_eq!(tokens.list().unwrap().len(), 1);
        let secret = held.secret.clone();
        drop(held);
        assert_eq!(tokens.verify(&secret), None);
    }
}
