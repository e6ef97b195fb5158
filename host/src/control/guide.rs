//! The guide that `dsh_get_started` and `dsh://guide` serve.

const GUIDE: &str = include_str!("guide.md");

/// `all`, then the guide's headings in lower case.
pub(super) const SECTIONS: &[&str] =
    &["all", "concepts", "workflows", "results", "errors", "limits"];

/// One of [`SECTIONS`].
pub(super) fn section(name: &str) -> &'static str {
    let starts = || GUIDE.match_indices("\n## ").map(|(start, _)| start + 1);
    let heading = |start: usize| GUIDE[start + 3..].lines().next().unwrap_or_default();
    let Some(start) = starts().find(|&start| heading(start).eq_ignore_ascii_case(name)) else {
        return GUIDE;
    };
    &GUIDE[start..starts().find(|&end| end > start).unwrap_or(GUIDE.len())]
}

/// What a client's model is told when it connects.
pub(super) fn instructions(resource_first: bool) -> String {
    let (guide, models) = match resource_first {
        true => ("Read dsh://guide first", "dsh://models and dsh://presets"),
        false => ("Call dsh_get_started first", "model_list"),
    };
    format!(
        "These tools create and steer sessions of a running DeepSeek Harness (dsh), a coding agent. \
         They are the sessions that its UI shows. {guide}.\n\
         To hand over a task: pick a provider, model and preset from {models}; call session_create \
         with an existing directory; then session_prompt, with a requestId of your own. A result \
         with pending: true is not finished: answer what it lists under waiting, then call \
         session_result with waitMs. Never send a task again under a new requestId just because a \
         call timed out: the turn goes on, and only session_cancel stops it. A result with \
         truncated: true has cursors under more, which read_more reads."
    )
}

/// The text of the `delegate` prompt.
pub(super) fn delegation(task: &str) -> String {
    format!(
        "Hand the task below to DeepSeek Harness. Create a session in this project's directory, with \
         dsh's default model and the standard preset, and prompt it. Ask me before you allow an \
         approval. When it has finished, read session_changes and tell me what it really did.\n\n{task}"
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::control::error::CODES;
    use crate::control::tools::TOOLS;

    #[test]
    fn the_sections_make_up_the_guide() {
        let parts: String = SECTIONS[1..].iter().map(|name| section(name)).collect();
        assert!(parts.starts_with("## Concepts") && GUIDE.ends_with(&parts));
    }

    #[test]
    fn every_error_code_and_tool_is_explained() {
        for code in CODES.iter().map(|code| serde_json::json!(code)) {
            assert!(section("errors").contains(code.as_str().unwrap()), "{code}");
        }
        for tool in TOOLS {
            assert!(GUIDE.contains(&format!("`{}`", tool.name)), "{}", tool.name);
        }
    }
}
