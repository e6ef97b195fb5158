//! Shrinks the scripts that browsers download. The build script uses this too.

/// Drops indentation, and comments that have their lines to themselves. No text may span lines.
///
/// trunk's minifier cannot parse wasm-bindgen's glue.
pub(crate) fn compact(script: &str) -> String {
    let is_comment = |line: &str| {
        let is_block =
            line.starts_with("/**") && line.find("*/").is_none_or(|end| end + 2 == line.len());
        is_block || ["*", "*/"].contains(&line) || line.starts_with("* ") || line.starts_with("// ")
    };
    let lines = script.lines().map(str::trim).filter(|line| !line.is_empty() && !is_comment(line));
    lines.flat_map(|line| [line, "\n"]).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn keeps_every_line_that_has_code() {
        let script = "// why\r\n/**\n * @param {A} a\n */\n  f(a) // b\n\n/** @type {B} */\n/** @type {C} */ (c).d";
        assert_eq!(super::compact(script), "f(a) // b\n/** @type {C} */ (c).d\n");
    }
}
