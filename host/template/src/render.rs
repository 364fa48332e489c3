//! Runs a template in a context. A user's note is a template too, so this can call itself.

use std::sync::Arc;

use minijinja::{
    Error, State,
    value::{Enumerator, Object},
};
use serde_json::Value;

use crate::{
    context::{Context, ROOT, Scope},
    error::{RenderError, abort, explain, fail},
    json::{Json, to_json},
    limits::MAX_FUEL,
    output::{self, Rendered},
    template::{ENTRY_POINT, Template},
};

impl Template {
    /// The output. White space that the template itself has at either end is dropped; a value's is kept.
    pub fn render(&self, context: &Context) -> Result<String, RenderError> {
        Ok(self.run(&context.scope)?.text)
    }

    /// The one value that the template prints, with its type, or else its output as a string.
    pub fn evaluate(&self, context: &Context) -> Result<Value, RenderError> {
        let output = self.run(&context.scope)?;
        match output.only_value {
            Some(value) => Ok(to_json(&value).into_owned()),
            None => Ok(output.text.into()),
        }
    }

    fn run(&self, scope: &Arc<Scope>) -> Result<Rendered, RenderError> {
        let template = self
            .environment
            .get_template(ENTRY_POINT)
            .map_err(explain)?;

        output::run(&template, minijinja::Value::from_dyn_object(scope.clone()))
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

    let (text, fuel) = match note.run(&scope) {
        Ok(output) => (output.text, output.fuel),
        // As in Orkestra, a note that fails is empty. Its cost is unknown, so it is charged as a long one.
        Err(RenderError::Action(_)) => (String::new(), MAX_FUEL / 100),
        Err(limit) => return Err(abort(limit)),
    };
    state.consume_fuel(fuel)?;

    match text.parse::<bool>() {
        Ok(flag) => Ok(flag.into()),
        Err(_) => Ok(text.into()),
    }
}
