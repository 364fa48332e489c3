//! Collects a template's output, within its limit.

use std::{io, ops::Range};

use minijinja::{Error, Output, State, Value};

use crate::{Context, MAX_OUTPUT, RenderError, engine, json::to_json, to_text};

/// The result of one run.
pub(crate) struct Finished {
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
        let text = value
            .as_str()
            .map_or_else(|| to_text(&to_json(value)).into_owned(), Into::into);
        (self.last, self.count, self.length) = (Some(value.clone()), self.count + 1, text.len());
        text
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
    match value.as_str().filter(|_| value.is_safe()) {
        Some(literal) => printed.text.push_str(literal),
        None => {
            let text = printed.record(value);
            if !text.is_empty() {
                let start = printed
                    .values
                    .as_ref()
                    .map_or(printed.text.len(), |values| values.start);
                printed.text.push_str(&text);
                printed.values = Some(start..printed.text.len());
            }
        }
    }
    if printed.text.len() > MAX_OUTPUT {
        Err(engine::abort(RenderError::Output))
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
        return Err(engine::abort(RenderError::Output));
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

pub(crate) fn run(
    template: &minijinja::Template,
    context: &Context,
) -> Result<Finished, RenderError> {
    let mut written = Vec::new();
    let mut captured = template
        .render_captured_to(context.to_value(), Bounded(&mut written))
        .map_err(engine::explain)?;
    let fuel = captured.state().fuel_levels().map_or(0, |(used, _)| used);
    let mut printed = captured
        .with_state_mut(|state| state.get_extension_mut::<Printed>().map(std::mem::take))
        .unwrap_or_default();
    let (last, length) = (
        printed.last.take().filter(|_| printed.count == 1),
        printed.length,
    );
    let text = if written.is_empty() {
        printed.trimmed()
    } else {
        String::from_utf8_lossy(&written).into_owned()
    };
    Ok(Finished {
        only_value: last.filter(|_| text.len() == length),
        text,
        fuel,
    })
}
