//! The `${placeholders}` in other clients' formats.

use std::collections::BTreeMap;
use std::path::{MAIN_SEPARATOR, Path, PathBuf};

/// Where placeholders get their values.
#[derive(Clone, Copy)]
pub enum Variables<'a> {
    /// What the user has typed. Pasted text never reads the environment unseen.
    Typed(&'a BTreeMap<String, String>),
    /// The environment, and the place of this file.
    OfFile(&'a Path),
}

/// Fills placeholders, and remembers them.
pub(super) struct Filler<'a> {
    variables: Variables<'a>,
    /// The names that were met, in order and possibly more than once.
    pub(super) met: Vec<String>,
    /// The first name that had no value, since this was last taken.
    pub(super) missing: Option<String>,
}

const EDITOR_NAMES: &[&str] =
    &["workspaceFolder", "workspaceFolderBasename", "userHome", "pathSeparator", "/"];

impl<'a> Filler<'a> {
    pub(super) fn new(variables: Variables<'a>) -> Self {
        Self { variables, met: Vec::new(), missing: None }
    }

    /// Replaces `${name}` and `${name:-default}`.
    ///
    /// A `template` is a value of `env` or `headers`, whose references are filled each time the
    /// server starts. Those stay as they are, which keeps their secrets out of files and logs.
    pub(super) fn fill(&mut self, mut text: &str, template: bool) -> String {
        let mut filled = String::new();
        while let Some((before, rest)) = text.split_once("${") {
            let Some((inner, after)) = rest.split_once('}') else { break };
            filled += before;
            text = after;
            // `$${` stands for `${`, and its first `$` has been copied.
            if before.ends_with('$') {
                filled.extend([if template { "${" } else { "{" }, inner, "}"]);
                continue;
            }
            let (name, default) =
                inner.split_once(":-").map_or((inner, None), |(name, text)| (name, Some(text)));
            self.met.push(name.to_owned());
            let can_wait = template && !name.starts_with("input:") && !EDITOR_NAMES.contains(&name);
            match (self.variables.value(name, can_wait), default) {
                (Some(value), _) if template => filled += &value.replace("${", "$${"),
                (Some(value), _) => filled += &value,
                (None, _) if can_wait => filled.extend(["${", inner, "}"]),
                (None, Some(default)) => filled += default,
                (None, None) => _ = self.missing.get_or_insert_with(|| name.to_owned()),
            }
        }
        filled + text
    }
}

impl Variables<'_> {
    fn value(self, name: &str, can_wait: bool) -> Option<String> {
        let file = match self {
            Self::Typed(values) => return values.get(name).cloned(),
            Self::OfFile(_) if can_wait => return None,
            Self::OfFile(file) => file,
        };
        let text = |path: &Path| path.to_str().map(str::to_owned);
        match name {
            "workspaceFolder" => text(&workspace_of(file)?),
            "workspaceFolderBasename" => text(workspace_of(file)?.file_name()?.as_ref()),
            "userHome" => text(&std::env::home_dir()?),
            "pathSeparator" | "/" => Some(MAIN_SEPARATOR.to_string()),
            _ => std::env::var(name.strip_prefix("env:").unwrap_or(name)).ok(),
        }
    }
}

/// The file's folder, or the one above an editor's own, such as `.vscode`.
fn workspace_of(file: &Path) -> Option<PathBuf> {
    let mut folder = std::path::absolute(file).ok()?;
    folder.pop();
    if [".vscode", ".cursor", ".roo"].iter().any(|editor| folder.ends_with(editor)) {
        folder.pop();
    }
    Some(folder)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_template_keeps_the_references_that_a_start_can_fill() {
        let typed = BTreeMap::from([("input:a".to_owned(), "${x}".to_owned())]);
        for (text, template, filled, missing) in [
            ("1 ${input:a} 2", false, "1 ${x} 2", None),
            ("1 ${input:a} 2", true, "1 $${x} 2", None),
            ("${env:KEY}${B:-b}", true, "${env:KEY}${B:-b}", None),
            ("${env:KEY}${B:-b}", false, "b", Some("env:KEY")),
            ("${input:b}", true, "", Some("input:b")),
            ("$${A} ${open", false, "${A} ${open", None),
            ("$${A}", true, "$${A}", None),
        ] {
            let mut filler = Filler::new(Variables::Typed(&typed));
            assert_eq!(filler.fill(text, template), filled);
            assert_eq!(filler.missing.as_deref(), missing, "{text}");
        }
    }
}
