//! Writes a Go template tree as minijinja source.
//!
//! Jinja's `set` is lost after a loop and leaks from an `if`, so every Go variable, and the dot of every
//! `with`, gets a slot of its own on one namespace object. A `define` becomes a macro.

use std::{collections::BTreeSet, fmt::Write};

use serde_json::Value;

use super::{
    doubts,
    parse::{Binding, BlockKind, Node, Operand, Pipeline, Term, Tree},
};
use crate::{
    context::ROOT,
    engine::NOTE_PREFIX,
    error::ParseError,
    notes::{self, Functions, helm},
    template::References,
};

/// An expression, and the path from the context's root that it is, if it is one.
#[derive(Clone)]
struct Expression {
    code: String,
    path: Option<Vec<String>>,
    /// The same, if it is known only through a variable, a `range` or `index`.
    inner_path: Option<Vec<String>>,
    /// The string that it is, if it is a constant one.
    key: Option<String>,
}

impl Expression {
    fn computed(code: impl Into<String>) -> Self {
        Self {
            code: code.into(),
            path: None,
            inner_path: None,
            key: None,
        }
    }

    fn at(code: impl Into<String>, inner_path: Option<Vec<String>>) -> Self {
        Self {
            inner_path,
            ..Self::computed(code)
        }
    }

    fn known_path(&self) -> Option<Vec<String>> {
        self.path.clone().or_else(|| self.inner_path.clone())
    }
}

struct Lowering<'a> {
    tree: &'a Tree<'a>,
    user_notes: &'a BTreeSet<String>,
    functions: Functions,
    references: References,
    code: String,
    /// The variables in scope, innermost last.
    variables: Vec<(&'a str, Expression)>,
    /// What `$` is until it is assigned.
    start: Expression,
    slots: usize,
    loops: usize,
}

pub(super) fn lower<'a>(
    tree: &'a Tree<'a>,
    user_notes: &'a BTreeSet<String>,
    functions: Functions,
) -> Result<(String, References), ParseError> {
    let root = Expression {
        path: Some(Vec::new()),
        ..Expression::computed(ROOT)
    };

    let mut lowering = Lowering {
        tree,
        user_notes,
        functions,
        references: References::default(),
        code: String::new(),
        variables: Vec::new(),
        start: root.clone(),
        slots: 0,
        loops: 0,
    };

    let mut source = String::from(if tree.definitions.is_empty() {
        ""
    } else {
        "{% set _t = _slots() %}"
    });

    for (index, nodes) in tree.definitions.values().enumerate() {
        let body = lowering.body(nodes, Expression::computed("_dot"))?;
        let _ = write!(
            source,
            "{{% macro _m{index}(_dot) %}}{body}{{% endmacro %}}{{% set _t.m{index} = _m{index} %}}"
        );
    }

    source += &lowering.body(&tree.main, root)?;

    let mut references = lowering.references;
    if let [Node::Action(pipeline)] = tree.main.as_slice()
        && pipeline.variables.is_empty()
        && let Some(last_command) = pipeline.commands.last()
        && let Some(head) = last_command.first()
    {
        let is_alone = pipeline.commands.len() == 1 && last_command.len() == 1;
        references.is_bare_path = is_alone && matches!(head.term, Term::Dot);
        references.is_text_cast = matches!(
            head.term,
            Term::Function("toString" | "toJSON" | "toJson" | "toYAML" | "toYaml")
        );
        if let Term::Function(name) = head.term
            && !user_notes.contains(name)
        {
            references.doubts.extend(doubts::about_quotes(name));
        }
    }

    Ok((source, references))
}

impl<'a> Lowering<'a> {
    fn body(&mut self, nodes: &'a [Node<'a>], dot: Expression) -> Result<String, ParseError> {
        self.start = dot.clone();
        self.slots = 0;
        self.nodes(nodes, &dot)?;
        let code = std::mem::take(&mut self.code);

        Ok(if self.slots == 0 {
            code
        } else {
            format!("{{% set _v = _slots() %}}{code}")
        })
    }

    fn tag(&mut self, statement: &str) {
        let _ = write!(self.code, "{{% {statement} %}}");
    }

    /// Evaluates `code` now, and gives the slot that holds its value.
    fn store(&mut self, code: &str) -> String {
        self.slots += 1;
        let slot = format!("_v.s{}", self.slots);
        self.tag(&format!("set {slot} = {code}"));
        slot
    }

    fn nodes(&mut self, nodes: &'a [Node<'a>], dot: &Expression) -> Result<(), ParseError> {
        let scope = self.variables.len();
        for node in nodes {
            match node {
                Node::Text(text) => {
                    let _ = write!(self.code, "{{{{ {}|safe }}}}", Value::from(*text));
                }
                Node::Action(pipeline) => self.action(pipeline, dot)?,
                Node::Block {
                    kind,
                    pipeline,
                    body,
                    otherwise,
                } => self.block(*kind, pipeline, body, otherwise, dot)?,
                Node::Template { name, argument } => {
                    let mut defined = self.tree.definitions.keys();
                    let Some(index) = defined.position(|defined| defined == name) else {
                        return Err(ParseError::new(format!(
                            "the template {name:?} is not defined in this string"
                        )));
                    };

                    let argument = match argument {
                        Some(pipeline) => self.value(pipeline, dot)?,
                        None => "none".into(),
                    };
                    self.store(&format!("_t.m{index}({argument})"));
                }

                Node::Break | Node::Continue if self.loops == 0 => {
                    return Err(ParseError::new(
                        "`break` and `continue` must be inside `range`",
                    ));
                }
                Node::Break => self.tag("break"),
                Node::Continue => self.tag("continue"),
            }
        }

        self.variables.truncate(scope);
        Ok(())
    }

    fn action(&mut self, pipeline: &'a Pipeline<'a>, dot: &Expression) -> Result<(), ParseError> {
        let expression = self.pipeline(pipeline, dot)?;
        let path = expression.known_path();
        let mut value = self.used(expression);
        if let Some(slot) = self.changed_variable(pipeline)? {
            self.tag(&format!("set {slot} = {value}"));
            value = slot;
        }

        match pipeline.variables.first() {
            Some(name) => self.bind(name, pipeline.binding, &Expression::at(value, path))?,
            None => self.code += &format!("{{{{ {value} }}}}"),
        }
        Ok(())
    }

    /// The slot of the variable that one of Helm's functions changes, as in `$_ := set $map "key" 1`.
    fn changed_variable(&self, pipeline: &Pipeline) -> Result<Option<String>, ParseError> {
        let Some([head, target, ..]) = pipeline.commands.last().map(Vec::as_slice) else {
            return Ok(None);
        };
        let Term::Function(name) = head.term else {
            return Ok(None);
        };
        if self.functions != Functions::Helm
            || !helm::MUTATING.contains(&helm::canonical(name).as_str())
        {
            return Ok(None);
        }

        match target.term {
            Term::Variable(variable) if target.fields.is_empty() => Ok(self
                .variable(variable)
                .map(|variable| variable.code.clone())),
            _ if pipeline.variables.first() == Some(&"$_") => Err(ParseError {
                message: format!("`{name}` can change only a map that is held in a variable"),
                help: Some(format!("use its result, as in `$map := {name} …`")),
            }),
            _ => Ok(None),
        }
    }

    fn block(
        &mut self,
        kind: BlockKind,
        pipeline: &'a Pipeline<'a>,
        body: &'a [Node<'a>],
        otherwise: &'a [Node<'a>],
        dot: &Expression,
    ) -> Result<(), ParseError> {
        let scope = self.variables.len();
        let value = self.pipeline(pipeline, dot)?;
        self.used(value.clone());
        let slot = self.store(&value.code);
        for name in &pipeline.variables {
            self.bind(
                name,
                pipeline.binding,
                &Expression::at(&slot, value.known_path()),
            )?;
        }

        if kind == BlockKind::Range {
            // Not `for…else`, which also runs its `else` after a `break` in the first round.
            let pairs = self.store(&format!("_pairs({slot})"));
            let pair = format!("_p{}", self.slots);
            self.tag(&format!("if {pairs}"));
            self.tag(&format!("for {pair} in {pairs}"));
            let element_path = value
                .known_path()
                .map(|path| [path, vec!["*".into()]].concat());
            let element = Expression::at(format!("{pair}[1]"), element_path);
            let key = Expression::computed(format!("{pair}[0]"));
            for (name, value) in pipeline.variables.iter().rev().zip([&element, &key]) {
                self.bind(name, Binding::Assign, value)?;
                self.note_path(name, value.known_path());
            }

            self.loops += 1;
            self.nodes(body, &element)?;
            self.loops -= 1;
            self.tag("endfor");
        } else {
            self.tag(&format!("if {slot}"));
            let inner = Expression {
                code: slot,
                ..value
            };
            self.nodes(body, if kind == BlockKind::With { &inner } else { dot })?;
        }

        self.tag("else");
        self.nodes(otherwise, dot)?;
        self.tag("endif");
        self.variables.truncate(scope);
        Ok(())
    }

    fn variable(&self, name: &str) -> Option<&Expression> {
        let (_, variable) = self
            .variables
            .iter()
            .rev()
            .find(|(known, _)| *known == name)?;
        Some(variable)
    }

    fn note_path(&mut self, name: &str, path: Option<Vec<String>>) {
        if let Some((_, variable)) = self
            .variables
            .iter_mut()
            .rev()
            .find(|(known, _)| *known == name)
        {
            variable.inner_path = path;
        }
    }

    fn bind(
        &mut self,
        name: &'a str,
        binding: Binding,
        value: &Expression,
    ) -> Result<(), ParseError> {
        match binding {
            Binding::Assign => {
                let slot = &self.variable(name).ok_or_else(|| undefined(name))?.code;
                self.tag(&format!("set {slot} = {}", value.code));
                // An assignment may stand in one branch alone.
                self.note_path(name, None);
            }
            Binding::Declare => {
                let slot = self.store(&value.code);
                self.variables
                    .push((name, Expression::at(slot, value.known_path())));
            }
        }

        Ok(())
    }

    fn value(&mut self, pipeline: &Pipeline, dot: &Expression) -> Result<String, ParseError> {
        let expression = self.pipeline(pipeline, dot)?;
        Ok(self.used(expression))
    }

    fn used(&mut self, expression: Expression) -> String {
        self.references.paths.extend(expression.path);
        self.references.inner_paths.extend(expression.inner_path);
        expression.code
    }

    fn pipeline(
        &mut self,
        pipeline: &Pipeline,
        dot: &Expression,
    ) -> Result<Expression, ParseError> {
        let mut piped = None;
        for command in &pipeline.commands {
            piped = Some(match command.as_slice() {
                [
                    Operand {
                        term: Term::Function(name),
                        fields,
                    },
                    operands @ ..,
                ] if fields.is_empty() => {
                    let mut arguments: Vec<_> = operands
                        .iter()
                        .map(|operand| self.operand(operand, dot))
                        .collect::<Result<_, _>>()?;
                    if self.functions == Functions::Notes && !self.user_notes.contains(*name) {
                        let doubt = doubts::about_order(name, operands, piped.is_some());
                        self.references.doubts.extend(doubt);
                    }
                    arguments.extend(piped);
                    self.call(name, arguments)?
                }

                [
                    Operand {
                        term: Term::Nil, ..
                    },
                ] => return Err(ParseError::new("`nil` is not a command")),
                [operand] if piped.is_none() => self.operand(operand, dot)?,
                _ => {
                    return Err(ParseError {
                        message: "only a function takes arguments".into(),
                        help: Some(
                            "put the function first, as in `default \"x\" .spec.name`".into(),
                        ),
                    });
                }
            });
        }

        Ok(piped.unwrap_or_else(|| Expression::computed("none")))
    }

    fn operand(&mut self, operand: &Operand, dot: &Expression) -> Result<Expression, ParseError> {
        let mut base = match &operand.term {
            Term::Dot => dot.clone(),
            Term::Nil => Expression::computed("none"),
            Term::Constant(value) => Expression {
                key: value.as_str().map(Into::into),
                ..Expression::computed(value.to_string())
            },
            Term::Group(pipeline) => self.pipeline(pipeline, dot)?,
            // Orkestra's Motifs may write `inputs.x` for `.inputs.x`.
            Term::Function("inputs") if !operand.fields.is_empty() => Expression {
                path: Some(vec!["inputs".into()]),
                ..Expression::computed(format!("_field({ROOT}, \"inputs\")"))
            },
            Term::Function(name) => self.call(name, Vec::new())?,
            Term::Variable(name) => match self.variable(name) {
                Some(variable) => variable.clone(),
                None if *name == "$" => self.start.clone(),
                None => return Err(undefined(name)),
            },
        };

        if !operand.fields.is_empty() {
            let keys: Vec<_> = operand
                .fields
                .iter()
                .map(|&key| Value::from(key).to_string())
                .collect();
            base.code = format!("_field({}, {})", base.code, keys.join(", "));
            if let Some(path) = base.path.as_mut().or(base.inner_path.as_mut()) {
                path.extend(operand.fields.iter().map(|&key| key.into()));
            }
        }

        Ok(base)
    }

    fn call(&mut self, name: &str, arguments: Vec<Expression>) -> Result<Expression, ParseError> {
        let is_helms = self.functions == Functions::Helm && !self.user_notes.contains(name);
        let name = &if is_helms {
            helm::canonical(name)
        } else {
            name.to_owned()
        };
        let indexed = indexed_path(&arguments).filter(|_| name == "index");

        let mut codes = Vec::new();
        for argument in arguments {
            codes.push(self.used(argument));
        }

        let arguments = codes;

        let wrong_count = |wanted: &str| {
            ParseError::new(format!("`{name}` takes {wanted}, not {}", arguments.len()))
        };
        let code = if self.user_notes.contains(name) {
            if !arguments.is_empty() {
                return Err(wrong_count("no arguments"));
            }

            format!("_note({})", Value::from(name.as_str()))
        } else if matches!(name.as_str(), "and" | "or") {
            // These two stop early, so they cannot be functions.
            if arguments.is_empty() {
                return Err(wrong_count("at least 1 argument"));
            }

            format!("({})", arguments.join(&format!(" {name} ")))
        } else {
            let note = notes::find(name, self.functions)
                .ok_or_else(|| notes::unknown_function(name, self.user_notes, self.functions))?;
            note.check_count(arguments.len())
                .map_err(|wanted| wrong_count(&wanted))?;
            format!("{NOTE_PREFIX}{name}({})", arguments.join(", "))
        };

        self.references.calls.insert(name.into());
        Ok(Expression::at(code, indexed))
    }
}

/// The path that `index` reaches with these arguments.
fn indexed_path(arguments: &[Expression]) -> Option<Vec<String>> {
    let (base, keys) = arguments.split_first()?;
    let mut path = base.known_path()?;
    path.extend(
        keys.iter()
            .map(|key| key.key.clone().unwrap_or_else(|| "*".into())),
    );
    Some(path)
}

fn undefined(name: &str) -> ParseError {
    ParseError {
        message: format!("the variable `{name}` is not defined"),
        help: Some(format!("declare it with `{name} := …`")),
    }
}
