//! Shrinks the script: no comments, no spaces, and short names for those that tools made up.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use minifier::js::{Operation, Token, Tokens, clean_tokens, tokenize};

/// How the names of wasm2js and wasm-bindgen start. No web API's name starts so.
const GENERATED: &[&str] =
    &["$", "FUNCTION_TABLE", "HEAP", "__wbg_", "block", "fimport$", "global$", "label", "wasm2js_"];

const DIGITS: &[u8] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";

/// Each name is replaced alike everywhere, so scopes need no analysis.
pub(crate) fn script(source: &str) -> String {
    let tokens = clean_tokens(keep_signs_apart(tokenize(source)));
    let mut uses = BTreeMap::<&str, usize>::new();
    for name in tokens.iter().filter_map(generated_name) {
        *uses.entry(name).or_default() += 1;
    }
    let mut names: Vec<_> = uses.keys().copied().collect();
    names.sort_by_key(|name| Reverse(uses[name]));
    let short: BTreeMap<_, _> = names.into_iter().zip((0..).map(short_name)).collect();
    let rename = |token| generated_name(&token).map_or(token, |name| Token::Other(&short[name]));
    Tokens(tokens.into_iter().map(rename).collect()).to_string()
}

/// The library would drop the space in `a - -1`.
fn keep_signs_apart(Tokens(mut tokens): Tokens) -> Tokens {
    let is_sign = |token: &Token| {
        matches!(token, Token::Operation(Operation::Addition | Operation::Subtract))
    };
    for index in 2..tokens.len() {
        let [before, between, after] = &mut tokens[index - 2..=index] else { continue };
        if is_sign(before) && between.is_white_character() && before == after {
            *between = Token::String(" ");
        }
    }
    Tokens(tokens)
}

fn generated_name<'a>(token: &Token<'a>) -> Option<&'a str> {
    let Token::Other(name) = *token else { return None };
    GENERATED.iter().any(|start| name.starts_with(start)).then_some(name)
}

fn short_name(rank: usize) -> String {
    let start = if rank < DIGITS.len() { "$".into() } else { short_name(rank / DIGITS.len() - 1) };
    format!("{start}{}", char::from(DIGITS[rank % DIGITS.len()]))
}
