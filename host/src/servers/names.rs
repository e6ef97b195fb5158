//! The names under which the model sees tools.

use sha2::{Digest, Sha256};

const MAX_NAME_LENGTH: usize = 64;
const HASH_LENGTH: usize = 12;

/// `mcp__<server>__<tool>`, by the rule of dsh's own MCP client, so that a server keeps its names when it moves.
///
/// A name that is too long, or has characters that model providers refuse, is cut and ends in a hash.
pub fn public_name(server: &str, tool: &str) -> String {
    let joined = format!("mcp__{server}__{tool}");
    // dsh replaces UTF-16 units, so an emoji becomes two underscores.
    let mut name: String = joined
        .encode_utf16()
        .map(|unit| {
            u8::try_from(unit).ok().filter(|byte| byte.is_ascii_alphanumeric() || *byte == b'-')
        })
        .map(|byte| byte.map_or('_', char::from))
        .collect();
    if name == joined && name.len() <= MAX_NAME_LENGTH {
        return name;
    }
    name.truncate(MAX_NAME_LENGTH - HASH_LENGTH - 1);
    let hash = hex::encode(Sha256::digest(format!("{server}\0{tool}")));
    format!("{name}_{}", &hash[..HASH_LENGTH])
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const SERVER: &str = "[A-Za-z0-9_-]{1,32}";

    #[test]
    fn names_equal_those_of_dsh() {
        assert_eq!(public_name("srv", "get-time"), "mcp__srv__get-time");
        assert_eq!(public_name("srv", "a.b"), "mcp__srv__a_b_df0974cd1f1e");
        assert!(public_name("srv", "a😀b").starts_with("mcp__srv__a__b_"));
    }

    #[test]
    fn only_a_name_past_64_characters_is_cut() {
        assert_eq!(public_name("s", &"x".repeat(56)), format!("mcp__s__{}", "x".repeat(56)));
        assert!(
            public_name("s", &"x".repeat(57)).starts_with(&format!("mcp__s__{}_", "x".repeat(43)))
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn any_tool_gets_a_name_that_providers_accept(server in SERVER, tool in "(?s).{0,100}") {
            let name = public_name(&server, &tool);
            let prefix = format!("mcp__{server}__");
            prop_assert!(name.len() <= 64 && name.starts_with(&prefix));
            prop_assert!(name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte)));
        }

        #[test]
        fn tools_that_look_alike_once_cleaned_or_cut_stay_apart(
            server in SERVER, stem in "[a-z]{0,70}", one in "[._/é]{1,3}", other in "[._/é]{1,3}",
        ) {
            let same = public_name(&server, &format!("{stem}{one}")) == public_name(&server, &format!("{stem}{other}"));
            prop_assert_eq!(same, one == other);
        }
    }
}
