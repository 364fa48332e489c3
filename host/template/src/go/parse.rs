//! Builds a tree from tokens.

use std::{collections::BTreeMap, vec};

use serde_json::Value;

use super::lex::{Piece, Token};
use crate::{error::ParseError, nesting::TOO_DEEP};

/// Bounds blocks, parentheses, pipeline stages and arguments, each of which nests once it is lowered.
const MAX_DEPTH: usize = 64;

#[derive(Default)]
pub(super) struct Tree<'a> {
    pub main: Vec<Node<'a>>,
    pub definitions: BTreeMap<String, Vec<Node<'a>>>,
}

pub(super) enum Node<'a> {
    Text(&'a str),
    Action(Pipeline<'a>),
    Block {
        kind: BlockKind,
        pipeline: Pipeline<'a>,
        body: Vec<Node<'a>>,
        otherwise: Vec<Node<'a>>,
    },
    Template {
        name: String,
        argument: Option<Pipeline<'a>>,
    },
    Break,
    Continue,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum BlockKind {
    If,
    With,
    Range,
}

/// How a pipeline's value gets to its variables.
#[derive(Clone, Copy)]
pub(super) enum Binding {
    /// `:=`
    Declare,
    /// `=`
    Assign,
}

pub(super) struct Pipeline<'a> {
    pub variables: Vec<&'a str>,
    pub binding: Binding,
    /// Each command's operands. Neither list is empty.
    pub commands: Vec<Vec<Operand<'a>>>,
}

pub(super) struct Operand<'a> {
    pub term: Term<'a>,
    pub fields: Vec<&'a str>,
}

pub(super) enum Term<'a> {
    Dot,
    Nil,
    Constant(Value),
    Variable(&'a str),
    Function(&'a str),
    Group(Pipeline<'a>),
}

/// What ended a list of nodes.
enum Stop<'a> {
    Input,
    End,
    Else(Tokens<'a>),
}

struct Parser<'a> {
    pieces: vec::IntoIter<Piece<'a>>,
    definitions: BTreeMap<String, Vec<Node<'a>>>,
}

pub(super) fn parse(pieces: Vec<Piece<'_>>) -> Result<Tree<'_>, ParseError> {
    let mut parser = Parser {
        pieces: pieces.into_iter(),
        definitions: BTreeMap::new(),
    };

    match parser.nodes(0)? {
        (main, Stop::Input) => Ok(Tree {
            main,
            definitions: parser.definitions,
        }),
        (_, Stop::End) => Err(ParseError::new("`{{ end }}` closes nothing")),
        (_, Stop::Else(_)) => Err(ParseError::new(
            "`{{ else }}` is outside `if`, `with` and `range`",
        )),
    }
}

fn deeper(depth: usize) -> Result<usize, ParseError> {
    if depth < MAX_DEPTH {
        Ok(depth + 1)
    } else {
        Err(ParseError::new(TOO_DEEP))
    }
}

impl<'a> Parser<'a> {
    fn nodes(&mut self, depth: usize) -> Result<(Vec<Node<'a>>, Stop<'a>), ParseError> {
        let mut nodes = Vec::new();
        while let Some(piece) = self.pieces.next() {
            let mut tokens = match piece {
                Piece::Text("") => continue,
                Piece::Text(text) => {
                    nodes.push(Node::Text(text));
                    continue;
                }
                Piece::Action(tokens) => Tokens(tokens.into_iter()),
            };

            match tokens.keyword() {
                Some("end") => {
                    tokens.finish()?;
                    return Ok((nodes, Stop::End));
                }
                Some("else") => return Ok((nodes, Stop::Else(tokens))),
                Some("if") => nodes.push(self.block(BlockKind::If, tokens, depth)?),
                Some("with") => nodes.push(self.block(BlockKind::With, tokens, depth)?),
                Some("range") => nodes.push(self.block(BlockKind::Range, tokens, depth)?),
                Some("break") => {
                    tokens.finish()?;
                    nodes.push(Node::Break);
                }
                Some("continue") => {
                    tokens.finish()?;
                    nodes.push(Node::Continue);
                }
                Some("define") if depth > 0 => {
                    return Err(ParseError::new("`define` must be at the top level"));
                }
                Some("define") => {
                    let name = tokens.name()?;
                    tokens.finish()?;
                    self.define(name, depth)?;
                }
                Some(keyword) => {
                    let name = tokens.name()?;
                    let argument = match tokens.peek() {
                        Some(_) => Some(tokens.whole_pipeline(1)?),
                        None => None,
                    };
                    if keyword == "block" {
                        self.define(name.clone(), depth)?;
                    }
                    nodes.push(Node::Template { name, argument });
                }
                None => nodes.push(Node::Action(tokens.whole_pipeline(1)?)),
            }
        }

        Ok((nodes, Stop::Input))
    }

    fn until_end(&mut self, depth: usize) -> Result<Vec<Node<'a>>, ParseError> {
        match self.nodes(depth)? {
            (nodes, Stop::End) => Ok(nodes),
            (_, Stop::Else(_)) => Err(ParseError::new("expected `{{ end }}`, found `{{ else }}`")),
            (_, Stop::Input) => Err(unclosed()),
        }
    }

    fn define(&mut self, name: String, depth: usize) -> Result<(), ParseError> {
        let body = self.until_end(deeper(depth)?)?;
        match self.definitions.insert(name.clone(), body) {
            Some(_) => Err(ParseError::new(format!(
                "the template {name:?} is defined twice"
            ))),
            None => Ok(()),
        }
    }

    fn block(
        &mut self,
        kind: BlockKind,
        mut tokens: Tokens<'a>,
        depth: usize,
    ) -> Result<Node<'a>, ParseError> {
        let depth = deeper(depth)?;
        let pipeline = tokens.whole_pipeline(if kind == BlockKind::Range { 2 } else { 1 })?;
        let (body, stop) = self.nodes(depth)?;
        let otherwise = match stop {
            Stop::Input => return Err(unclosed()),
            Stop::End => Vec::new(),
            Stop::Else(mut tokens) => match (kind, tokens.keyword()) {
                (BlockKind::If, Some("if")) | (BlockKind::With, Some("with")) => {
                    vec![self.block(kind, tokens, depth)?]
                }
                (_, Some(word)) => {
                    return Err(ParseError::new(format!(
                        "`else {word}` cannot continue this block"
                    )));
                }
                (_, None) => {
                    tokens.finish()?;
                    self.until_end(depth)?
                }
            },
        };

        Ok(Node::Block {
            kind,
            pipeline,
            body,
            otherwise,
        })
    }
}

fn unclosed() -> ParseError {
    ParseError {
        message: "a block is never closed".into(),
        help: Some("add `{{ end }}`".into()),
    }
}

/// The tokens of one action.
struct Tokens<'a>(vec::IntoIter<Token<'a>>);

impl<'a> Tokens<'a> {
    fn skip_space(&mut self) {
        if self.0.as_slice().first() == Some(&Token::Space) {
            self.0.next();
        }
    }

    /// The next token that is not white space.
    fn peek(&mut self) -> Option<&Token<'a>> {
        self.skip_space();
        self.0.as_slice().first()
    }

    fn take(&mut self) -> Option<Token<'a>> {
        self.skip_space();
        self.0.next()
    }

    fn keyword(&mut self) -> Option<&'a str> {
        const KEYWORDS: [&str; 10] = [
            "if", "else", "end", "with", "range", "break", "continue", "define", "template",
            "block",
        ];
        let &Token::Word(word) = self.peek()? else {
            return None;
        };

        if !KEYWORDS.contains(&word) {
            return None;
        }

        self.0.next();
        Some(word)
    }

    fn name(&mut self) -> Result<String, ParseError> {
        match self.take() {
            Some(Token::Constant(Value::String(name))) => Ok(name),
            _ => Err(ParseError::new(
                "expected a template's name in double quotes",
            )),
        }
    }

    fn finish(&mut self) -> Result<(), ParseError> {
        match self.take() {
            Some(token) => Err(unexpected(&token)),
            None => Ok(()),
        }
    }

    fn whole_pipeline(&mut self, max_variables: usize) -> Result<Pipeline<'a>, ParseError> {
        let (variables, binding) = self.declaration();
        if variables.len() > max_variables {
            return Err(ParseError::new("too many variables in one declaration"));
        }

        let pipeline = Pipeline {
            variables,
            binding,
            ..self.pipeline(0)?
        };
        self.finish()?;
        Ok(pipeline)
    }

    fn declaration(&mut self) -> (Vec<&'a str>, Binding) {
        let mut ahead = Tokens(self.0.clone());
        let mut variables = Vec::new();
        while let Some(Token::Variable(name)) = ahead.take() {
            variables.push(name);
            match ahead.take() {
                Some(Token::Comma) => {}
                Some(Token::Declare) => {
                    *self = ahead;
                    return (variables, Binding::Declare);
                }
                Some(Token::Assign) => {
                    *self = ahead;
                    return (variables, Binding::Assign);
                }
                _ => break,
            }
        }

        (Vec::new(), Binding::Declare)
    }

    fn pipeline(&mut self, mut depth: usize) -> Result<Pipeline<'a>, ParseError> {
        let mut commands = Vec::new();

        loop {
            depth = deeper(depth)?;
            let mut operands = Vec::new();
            while !matches!(self.peek(), None | Some(Token::Pipe | Token::Close)) {
                operands.push(self.operand(depth)?);
            }

            match operands.len() {
                0 => return Err(ParseError::new("a value is missing in an action")),
                count if count > MAX_DEPTH => {
                    return Err(ParseError::new(format!(
                        "a call has over {MAX_DEPTH} arguments"
                    )));
                }
                _ => commands.push(operands),
            }

            if self.peek() != Some(&Token::Pipe) {
                return Ok(Pipeline {
                    variables: Vec::new(),
                    binding: Binding::Declare,
                    commands,
                });
            }

            self.0.next();
        }
    }

    fn operand(&mut self, depth: usize) -> Result<Operand<'a>, ParseError> {
        let mut fields = Vec::new();
        let term = match self.take().unwrap_or(Token::Close) {
            Token::Dot => Term::Dot,
            Token::Field(name) => {
                fields.push(name);
                Term::Dot
            }
            Token::Word("nil") => Term::Nil,
            Token::Word(name) => Term::Function(name),
            Token::Variable(name) => Term::Variable(name),
            Token::Constant(value) => Term::Constant(value),
            Token::Open => {
                let pipeline = self.pipeline(depth)?;
                if self.take() != Some(Token::Close) {
                    return Err(ParseError::new("unclosed `(`"));
                }

                Term::Group(pipeline)
            }
            other => return Err(unexpected(&other)),
        };

        let takes_fields =
            !matches!(term, Term::Nil | Term::Constant(_) | Term::Dot) || !fields.is_empty();
        loop {
            match self.0.as_slice().first() {
                None | Some(Token::Space | Token::Pipe | Token::Close) => {
                    return Ok(Operand { term, fields });
                }
                Some(Token::Field(name)) if takes_fields && fields.len() < MAX_DEPTH => {
                    fields.push(name)
                }
                Some(other) => return Err(unexpected(other)),
            }

            self.0.next();
        }
    }
}

fn unexpected(token: &Token) -> ParseError {
    let (text, help) = match token {
        Token::Word(text) | Token::Variable(text) => ((*text).into(), None),
        Token::Field(name) => (format!(".{name}"), None),
        Token::Constant(value) => (value.to_string(), None),
        Token::Dot | Token::Space => (".".into(), None),
        Token::Declare => (":=".into(), None),
        Token::Assign => (
            "=".into(),
            Some("compare with a function, as in `eq .spec.tier \"web\"`"),
        ),
        Token::Comma => (",".into(), Some("arguments are separated by spaces")),
        Token::Pipe => ("|".into(), None),
        Token::Open => (
            "(".into(),
            Some("call a function as `name a b`, or set `templates: jinja`"),
        ),
        Token::Close => (")".into(), None),
    };

    ParseError {
        message: format!("unexpected `{text}` in an action"),
        help: help.map(Into::into),
    }
}
