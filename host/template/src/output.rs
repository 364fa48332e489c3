//! Collects a template's output, within its limit.

use std::{io, ops::Range};

use minijinja::{Error, Output, State, Value};

use crate::{
    error::{RenderError, Stop, abort},
    format::print::to_text,
    json::to_json,
    limits::MAX_OUTPUT,
};

/// The result of one run.
pub(crate) struct Rendered {
    pub(crate) text: String,
    /// The value that the text is, if it is just one.
    pub(crate) only_value: Option<Value>,
    pub(crate) fuel: u64,
}

/// What has been printed so far. It lives in minijinja's state.
#[derive(Default)]
struct Printed {
    text: String,
    /// From the start of the first value to the end of the last. Trimming spares this.
    values: Option<Range<usize>>,
    /// The last value, how many there were, and the length of its text.
    last: Option<Value>,
    count: usize,
    length: usize,
}

impl Printed {
    fn record(&mut self, value: &Value) -> String {
        let text = match value.as_str() {
            Some(text) => text.to_owned(),
            None => to_text(&to_json(value)).into_owned(),
        };

        self.last = Some(value.clone());
        self.count += 1;
        self.length = text.len();
        text
    }

    fn push_value(&mut self, value: &Value) {
        let text = self.record(value);
        if text.is_empty() {
            return;
        }

        let start = match &self.values {
            Some(values) => values.start,
            None => self.text.len(),
        };
        self.text.push_str(&text);
        self.values = Some(start..self.text.len());
    }

    fn trimmed(mut self) -> String {
        let spared = self.values.unwrap_or(self.text.len()..0);
        let end = self.text.trim_end().len().max(spared.end);
        let start = (self.text.len() - self.text.trim_start().len())
            .min(spared.start)
            .min(end);
        self.text.truncate(end);
        self.text.drain(..start);
        self.text
    }
}

/// The formatter for lowered Go code, which passes its literal text as safe strings.
pub(crate) fn print_go(_: &mut Output, state: &mut State, value: &Value) -> Result<(), Error> {
    let printed = state.get_or_insert_extension_with(Printed::default);
    if value.is_safe()
        && let Some(literal) = value.as_str()
    {
        printed.text.push_str(literal);
    } else {
        printed.push_value(value);
    }

    if printed.text.len() > MAX_OUTPUT {
        Err(abort(RenderError::Output))
    } else {
        Ok(())
    }
}

/// The formatter for Jinja, whose macros and blocks capture what is written.
pub(crate) fn print_jinja(
    output: &mut Output,
    state: &mut State,
    value: &Value,
) -> Result<(), Error> {
    let text = state
        .get_or_insert_extension_with(Printed::default)
        .record(value);
    if text.len() > MAX_OUTPUT {
        return Err(abort(RenderError::Output));
    }

    Ok(output.write_str(&text)?)
}

struct Bounded<'a>(&'a mut Vec<u8>);

impl io::Write for Bounded<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.0.len() + bytes.len() > MAX_OUTPUT {
            return Err(io::ErrorKind::FileTooLarge.into());
        }

        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub(crate) fn run(template: &minijinja::Template, context: Value) -> Result<Rendered, Stop> {
    let mut written = Vec::new();
    let mut captured = template.render_captured_to(context, Bounded(&mut written))?;
    let fuel = captured.state().fuel_levels().map_or(0, |(used, _)| used);
    let mut printed = captured
        .with_state_mut(|state| state.get_extension_mut::<Printed>().map(std::mem::take))
        .unwrap_or_default();

    let only_value = printed.last.take().filter(|_| printed.count == 1);
    let value_length = printed.length;
    let text = if written.is_empty() {
        printed.trimmed()
    } else {
        String::from_utf8_lossy(&written).into_owned()
    };

    Ok(Rendered {
        only_value: only_value.filter(|_| text.len() == value_length),
        text,
        fuel,
    })
}
