//! Refuses Jinja source whose syntax tree would be too deep.
//!
//! minijinja limits brackets and blocks. It does not limit a chain such as `a + b + c`, or one of
//! `elif`s, and yet it walks those by recursion too.

use crate::{
    error::ParseError,
    tags::{Tag, Tags},
};

pub(crate) const TOO_DEEP: &str = "the template is nested too deeply";
/// The most operators above any operand, and the most `elif`s above any branch.
const MAX_CHAIN: usize = 500;

const OPERATORS: [&str; 18] = [
    "+", "-", "*", "/", "%", "~", "|", ".", "<", ">", "=", "!", "and", "or", "not", "if", "is",
    "in",
];

pub(crate) fn check(source: &str) -> Result<(), ParseError> {
    // For each open `if`, the `elif`s that were open before it.
    let mut outer_elifs = Vec::new();
    let mut elifs = 0;

    for tag in Tags::of(source) {
        match tag.keyword() {
            Some("if") => outer_elifs.push(elifs),
            Some("elif") => elifs += 1,
            Some("endif") => elifs = outer_elifs.pop().unwrap_or(0),
            _ => {}
        }

        if elifs > MAX_CHAIN || height(&tag) > MAX_CHAIN {
            return Err(ParseError {
                message: TOO_DEEP.into(),
                help: Some(format!(
                    "an expression may chain {MAX_CHAIN} operators, and an `if` as many branches"
                )),
            });
        }
    }
    Ok(())
}

/// What stands within one pair of brackets.
#[derive(Default)]
struct Group {
    /// The height of the highest item before the last comma.
    earlier: usize,
    /// The operators since that comma, and the height of the highest group among their operands.
    operators: usize,
    operand: usize,
}

impl Group {
    fn height(&self) -> usize {
        self.earlier.max(self.operators + self.operand)
    }
}

/// An upper bound on the height of a tag's syntax tree.
fn height(tag: &Tag) -> usize {
    let mut outer = Vec::new();
    let mut group = Group::default();

    for token in &tag.tokens {
        match token.text {
            "(" | "[" | "{" => {
                group.operators += 1;
                outer.push(std::mem::take(&mut group));
            }
            ")" | "]" | "}" => {
                let inner = group.height();
                group = outer.pop().unwrap_or_default();
                group.operand = group.operand.max(inner);
            }
            "," => {
                group = Group {
                    earlier: group.height(),
                    ..Group::default()
                };
            }
            text if OPERATORS.contains(&text) => group.operators += 1,
            _ => {}
        }
    }

    // minijinja finds that a bracket is not closed only after it has parsed what is in it.
    outer.iter().map(Group::height).sum::<usize>() + group.height()
}
