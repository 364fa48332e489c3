//! The minijinja environments that all templates share.

use std::sync::LazyLock;

use minijinja::{
    AutoEscape, Environment, Error, State, UndefinedBehavior, Value,
    value::{Rest, ValueKind},
};

use crate::{
    assignment,
    error::{RenderError, abort, fail},
    json::{self, from_json, to_json},
    limits::{BUILD_STACK, MAX_FUEL, MAX_OUTPUT},
    notes::{self, Call, Note, type_name},
    output,
    render::{call_user_note, scope},
};

/// Lowered code calls a note by this prefix and its name, which no context root can shadow.
pub(crate) const NOTE_PREFIX: &str = "_n_";
/// Jinja has filters of these names, which keep their meaning.
const JINJA_FILTERS: [&str; 10] = [
    "list", "default", "trim", "replace", "split", "join", "min", "max", "abs", "slice",
];
/// This bounds the stack that a template with macros needs.
const MAX_RECURSION: usize = 200;

pub(crate) static GO: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut environment = limited(Environment::empty());
    environment.set_formatter(output::print_go);
    environment.add_filter("safe", |text: String| Value::from_safe_string(text));
    environment.add_function("_slots", minijinja::functions::namespace);
    environment.add_function("_pairs", pairs);
    environment.add_function("_note", |state: &mut State, name: &str| {
        call_user_note(state, name)
    });
    environment.add_function("_field", |base: &Value, path: Rest<Value>| {
        let path: Vec<_> = path.iter().filter_map(Value::as_str).collect();
        json::field(base, &path).map_err(fail)
    });
    for (name, note) in notes::all() {
        environment.add_function(format!("{NOTE_PREFIX}{name}"), bind(name, note));
    }

    environment
});

pub(crate) static HELM: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut environment = GO.clone();
    for (name, note) in notes::helm::all() {
        environment.add_function(format!("{NOTE_PREFIX}{name}"), bind(name, note));
    }
    environment
});

pub(crate) static JINJA: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut environment = limited(Environment::new());
    environment.set_formatter(output::print_jinja);
    environment.set_undefined_behavior(UndefinedBehavior::Chainable);
    assignment::add_functions(&mut environment);
    for (name, note) in notes::all() {
        if !JINJA_FILTERS.contains(&name) {
            environment.add_filter(name, bind(name, note));
        }

        // Jinja's own `namespace()` and `dict()` keep their meaning too.
        if !matches!(name, "namespace" | "dict") {
            environment.add_function(name, bind(name, note));
        }
    }

    environment
});

fn limited(mut environment: Environment<'static>) -> Environment<'static> {
    environment.set_auto_escape_callback(|_| AutoEscape::None);
    environment.set_fuel(Some(MAX_FUEL));
    environment.set_recursion_limit(MAX_RECURSION);
    environment
}

fn bind(
    name: &'static str,
    note: Note,
) -> impl Fn(&mut State, Rest<Value>) -> Result<Value, Error> {
    move |state, arguments| {
        let scope = scope(state)?;
        let arguments: Vec<_> = arguments.iter().map(to_json).collect();
        let call = Call {
            arguments: &arguments,
            now: scope.now,
            offline: scope.offline,
        };
        let outcome = if note.builds {
            // Parsers and writers recurse.
            stacker::maybe_grow(BUILD_STACK, BUILD_STACK, || note.call(&call))
        } else {
            note.call(&call)
        };
        let result = outcome.map_err(|cause| {
            let message = format!("{name}: {cause}");
            if note.is_strict {
                abort(RenderError::Action(message))
            } else {
                fail(message)
            }
        })?;

        let size = match &result {
            serde_json::Value::String(text) => text.len(),
            serde_json::Value::Array(items) => items.len(),
            _ => 0,
        };
        if size > MAX_OUTPUT {
            return Err(abort(RenderError::Output));
        }

        let size = if note.builds {
            notes::weight(&result).ok_or_else(|| {
                abort(RenderError::Action(format!(
                    "{name}: the result is too large or too deep"
                )))
            })?
        } else {
            size
        };

        // Large results cost more, or a loop over them would run far longer than its fuel suggests.
        state.consume_fuel(size as u64 / 64)?;
        Ok(from_json(result))
    }
}

/// What Go's `range` visits: `[key, element]`, with a map's keys sorted.
fn pairs(value: &Value) -> Result<Value, Error> {
    match value.kind() {
        ValueKind::None | ValueKind::Undefined => Ok(Value::from(())),
        ValueKind::Number if value.is_integer() => {
            let count = value.as_usize().unwrap_or_default();
            Ok(Value::make_iterable(move || {
                (0..count).map(|n| Value::from([n, n]))
            }))
        }
        ValueKind::Seq => Ok(value
            .try_iter()?
            .enumerate()
            .map(|(n, item)| Value::from([n.into(), item]))
            .collect()),
        ValueKind::Map => {
            let mut keys: Vec<Value> = value.try_iter()?.collect();
            keys.sort();
            keys.into_iter()
                .map(|key| Ok(Value::from([key.clone(), value.get_item(&key)?])))
                .collect()
        }
        _ => Err(fail(format!(
            "range cannot iterate over a {}",
            type_name(&to_json(value))
        ))),
    }
}
