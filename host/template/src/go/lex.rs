//! Splits a template into text and the tokens of its actions.

use serde_json::Value;

use super::literal;
use crate::error::ParseError;

const SPACE: [char; 4] = [' ', '\t', '\r', '\n'];

#[derive(Debug)]
pub(super) enum Piece<'a> {
    Text(&'a str),
    Action(Vec<Token<'a>>),
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Token<'a> {
    /// A keyword or a function's name.
    Word(&'a str),
    /// `.name`, without the dot.
    Field(&'a str),
    /// `$name`, with the dollar.
    Variable(&'a str),
    Constant(Value),
    Dot,
    Space,
    Declare,
    Assign,
    Comma,
    Pipe,
    Open,
    Close,
}

pub(super) fn lex(mut rest: &str) -> Result<Vec<Piece<'_>>, ParseError> {
    let mut pieces = Vec::new();
    while let Some((text, action)) = rest.split_once("{{") {
        let trimming = action
            .strip_prefix('-')
            .and_then(|action| action.strip_prefix(SPACE));
        pieces.push(Piece::Text(if trimming.is_some() {
            text.trim_end_matches(SPACE)
        } else {
            text
        }));
        let action = trimming.unwrap_or(action);
        rest = match action.strip_prefix("/*") {
            Some(comment) => {
                let (_, after) = comment
                    .split_once("*/")
                    .ok_or_else(|| ParseError::new("unclosed comment"))?;

                closing(after)
                    .ok_or_else(|| ParseError::new("a comment must end right before `}}`"))?
            }
            None => {
                let (tokens, after) = lex_action(action)?;
                pieces.push(Piece::Action(tokens));
                after
            }
        };
    }

    pieces.push(Piece::Text(rest));
    Ok(pieces)
}

/// The text after the action, if `rest` starts with its end.
fn closing(rest: &str) -> Option<&str> {
    if let Some(after) = rest.strip_prefix("}}") {
        return Some(after);
    }

    let after = rest.strip_prefix(SPACE)?.strip_prefix("-}}")?;
    Some(after.trim_start_matches(SPACE))
}

fn lex_action(mut rest: &str) -> Result<(Vec<Token<'_>>, &str), ParseError> {
    let mut tokens = Vec::new();

    loop {
        if let Some(after) = closing(rest) {
            return Ok((tokens, after));
        }

        let (token, after) = lex_token(rest)?;
        if token != Token::Space || tokens.last().is_some_and(|last| *last != Token::Space) {
            tokens.push(token);
        }

        rest = after;
    }
}

fn lex_token(rest: &str) -> Result<(Token<'_>, &str), ParseError> {
    let mut chars = rest.chars();
    let first = chars.next().ok_or_else(|| ParseError {
        message: "unclosed action".into(),
        help: Some("end it with `}}`".into()),
    })?;
    let after = chars.as_str();
    let word_length = |text: &str| {
        text.find(|c: char| !c.is_alphanumeric() && c != '_')
            .unwrap_or(text.len())
    };

    Ok(match first {
        ' ' | '\t' | '\r' | '\n' => (Token::Space, after),
        '|' => (Token::Pipe, after),
        '(' => (Token::Open, after),
        ')' => (Token::Close, after),
        ',' => (Token::Comma, after),
        '=' => (Token::Assign, after),
        ':' if after.starts_with('=') => (Token::Declare, &after[1..]),
        '"' | '`' | '\'' => {
            let (value, after) = literal::quoted(first, after)?;
            (Token::Constant(value), after)
        }
        '$' => {
            let (name, after) = rest.split_at(1 + word_length(after));
            (Token::Variable(name), after)
        }
        '.' if !after.starts_with(|c: char| c.is_ascii_digit()) => {
            match after.split_at(word_length(after)) {
                ("", after) => (Token::Dot, after),
                (name, after) if after.starts_with('-') => {
                    return Err(ParseError {
                        message: format!("a field's name cannot hold `-`, as after `.{name}`"),
                        help: Some("use `index`, as in `index .metadata.labels \"my-key\"`".into()),
                    });
                }
                (name, after) => (Token::Field(name), after),
            }
        }
        '0'..='9' | '+' | '-' | '.' => {
            let (value, after) = literal::number(rest)?;
            (Token::Constant(value), after)
        }
        _ if first.is_alphabetic() || first == '_' => {
            let (word, after) = rest.split_at(word_length(rest));
            match word.parse::<bool>() {
                Ok(flag) => (Token::Constant(flag.into()), after),
                Err(_) => (Token::Word(word), after),
            }
        }
        _ => {
            return Err(ParseError::new(format!(
                "unexpected `{}` in an action",
                first.escape_debug()
            )));
        }
    })
}
