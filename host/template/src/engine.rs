//! The two minijinja environments that all templates share.

use std::{
    error::Error as _,
    sync::{Arc, LazyLock},
};

use minijinja::{
    AutoEscape, Environment, Error, ErrorKind, State, UndefinedBehavior, Value,
    value::{Rest, ValueKind},
};

use crate::{
    Context, MAX_FUEL, MAX_OUTPUT, RenderError,
    context::{ROOT, Scope},
    json::{self, from_json, to_json},
    notes::{self, Call, Note},
    output,
};

/// Lowered code calls a note by this prefix and its name, which no context root can shadow.
pub(crate) const NOTE_PREFIX: &str = "_n_";
/// Well within the stack of a tokio worker, also in a debug build.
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
        json::field(
            base,
            &path.iter().filter_map(Value::as_str).collect::<Vec<_>>(),
        )
        .map_err(fail)
    });
    for (name, note) in notes::all() {
        environment.add_function(format!("{NOTE_PREFIX}{name}"), bind(name, note));
    }
    environment
});

pub(crate) static JINJA: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut environment = limited(Environment::new());
    environment.set_formatter(output::print_jinja);
    environment.set_undefined_behavior(UndefinedBehavior::Chainable);
    for (name, note) in notes::all() {
        // Jinja's own filters and `namespace()` keep their meaning.
        if ![
            "default", "trim", "replace", "split", "join", "min", "max", "abs", "slice",
        ]
        .contains(&name)
        {
            environment.add_filter(name, bind(name, note));
        }
        if name != "namespace" {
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
        let result = note
            .call(&call)
            .map_err(|message| fail(format!("{name}: {message}")))?;
        let size = result
            .as_str()
            .map(str::len)
            .or(result.as_array().map(Vec::len))
            .unwrap_or_default();
        if size > MAX_OUTPUT {
            return Err(abort(RenderError::Output));
        }
        // Large results cost more, or a loop over them would run far longer than its fuel suggests.
        state.consume_fuel(size as u64 / 64)?;
        Ok(from_json(result))
    }
}

fn scope(state: &State) -> Result<Arc<Scope>, Error> {
    state
        .lookup(ROOT)
        .and_then(|root| root.downcast_object())
        .ok_or_else(|| fail(format!("`{ROOT}` is reserved")))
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
            crate::type_name(&to_json(value))
        ))),
    }
}

pub(crate) fn user_note_function(name: String) -> Value {
    Value::from_function(move |state: &mut State| call_user_note(state, &name))
}

fn call_user_note(state: &mut State, name: &str) -> Result<Value, Error> {
    let scope = scope(state)?;
    let note = scope
        .notes
        .get(name)
        .ok_or_else(|| fail(format!("unknown note `{name}`")))?;
    let text = match note.run(&Context::of(scope.clone())) {
        Ok(output) => state.consume_fuel(output.fuel).map(|()| output.text)?,
        // As in Orkestra, a note that fails is empty. Its cost is unknown, so it is charged as a long one.
        Err(RenderError::Action(_)) => {
            state.consume_fuel(MAX_FUEL / 100).map(|()| String::new())?
        }
        Err(limit) => return Err(abort(limit)),
    };
    Ok(text
        .parse::<bool>()
        .map_or_else(|_| text.into(), Value::from))
}

fn fail(message: String) -> Error {
    Error::new(ErrorKind::InvalidOperation, message)
}

/// Carries a [`RenderError`] through minijinja.
pub(crate) fn abort(error: RenderError) -> Error {
    Error::from(ErrorKind::InvalidOperation).with_source(error)
}

pub(crate) fn explain(error: Error) -> RenderError {
    match (
        error.kind(),
        error.source().and_then(|source| source.downcast_ref()),
    ) {
        (ErrorKind::OutOfFuel, _) | (_, Some(RenderError::Fuel)) => RenderError::Fuel,
        (ErrorKind::WriteFailure, _) | (_, Some(RenderError::Output)) => RenderError::Output,
        (kind, _) => {
            RenderError::Action(error.detail().map_or_else(|| kind.to_string(), Into::into))
        }
    }
}
