//! Runs a template in a context. A user's note is a template too, so this can call itself.

use std::sync::Arc;

use minijinja::{
    Error, State,
    value::{Enumerator, Object},
};
use serde_json::Value;

use crate::{
    context::{Context, ROOT, Scope},
    error::{RenderError, Stop, abort, fail},
    json::{Json, to_json},
    limits::{MAX_FUEL, MAX_NOTE_DEPTH},
    output::{self, Rendered},
    template::{ENTRY_POINT, Template},
};

impl Template {
    /// The output. White space that the template itself has at either end is dropped; a value's is kept.
    pub fn render(&self, context: &Context) -> Result<String, RenderError> {
        Ok(self.run(&context.scope, |output| output.text)?)
    }

    /// The one value that the template prints, with its type, or else its output as a string.
    pub fn evaluate(&self, context: &Context) -> Result<Value, RenderError> {
        let typed = |output: Rendered| match output.only_value {
            Some(value) => to_json(&value).into_owned(),
            None => output.text.into(),
        };
        Ok(self.run(&context.scope, typed)?)
    }

    /// `finish` takes what it needs of the output, whose values must be dropped on the same large stack.
    fn run<T>(&self, scope: &Arc<Scope>, finish: impl FnOnce(Rendered) -> T) -> Result<T, Stop> {
        let template = self.environment.get_template(ENTRY_POINT)?;
        let context = minijinja::Value::from_dyn_object(scope.clone());

        stacker::maybe_grow(self.stack, self.stack, || {
            output::run(&template, context).map(finish)
        })
    }
}

impl Object for Scope {
    fn get_value(self: &Arc<Self>, key: &minijinja::Value) -> Option<minijinja::Value> {
        self.get_value_by_str(key.as_str()?)
    }

    fn get_value_by_str(self: &Arc<Self>, key: &str) -> Option<minijinja::Value> {
        if key == ROOT {
            return Some(minijinja::Value::from_dyn_object(self.clone()));
        }
        if let Some(value) = self.root(key) {
            return Some(Json::view(value, value, Vec::new));
        }
        if let Some(value) = self.resource.get(key) {
            return Some(Json::view(&self.resource, value, || vec![key.into()]));
        }
        if !self.notes.contains_key(key) {
            return None;
        }

        let name = key.to_owned();
        let note = move |state: &mut State| call_user_note(state, &name);
        Some(minijinja::Value::from_function(note))
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        let mut keys = Vec::new();
        if let Some(fields) = self.resource.as_object() {
            keys.extend(fields.keys().map(minijinja::Value::from));
        }

        for (name, _) in &self.roots {
            keys.push(name.as_ref().into());
        }

        Enumerator::Values(keys)
    }
}

/// The scope in which a running template was started.
pub(crate) fn scope(state: &State) -> Result<Arc<Scope>, Error> {
    let scope = state.lookup(ROOT).and_then(|root| root.downcast_object());
    scope.ok_or_else(|| fail(format!("`{ROOT}` is reserved")))
}

pub(crate) fn call_user_note(state: &mut State, name: &str) -> Result<minijinja::Value, Error> {
    let scope = scope(state)?;
    let Some(note) = scope.notes.get(name) else {
        return Err(fail(format!("unknown note `{name}`")));
    };

    // The loader refuses a cycle that it can see, but Jinja can call a note through a variable.
    if scope.note_depth >= MAX_NOTE_DEPTH {
        let message = format!("notes call each other over {MAX_NOTE_DEPTH} deep");
        return Err(abort(RenderError::Action(message)));
    }
    let inner = Arc::new(Scope {
        note_depth: scope.note_depth + 1,
        ..Scope::clone(&scope)
    });

    let (text, fuel) = match note.run(&inner, |output| (output.text, output.fuel)) {
        Ok(output) => output,
        // As in Orkestra, a note that fails is empty. Its cost is unknown, so it is charged as a long one.
        Err(Stop::Failed(_)) => (String::new(), MAX_FUEL / 100),
        Err(Stop::Aborted(error)) => return Err(abort(error)),
    };
    state.consume_fuel(fuel)?;

    match text.parse::<bool>() {
        Ok(flag) => Ok(flag.into()),
        Err(_) => Ok(text.into()),
    }
}
