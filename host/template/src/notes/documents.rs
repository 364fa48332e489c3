//! Reading and writing JSON and YAML.

use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

use super::call::{Call, Note, Outcome};
use crate::{format::yaml::to_yaml, limits::MAX_BUILT};

pub(super) const NOTES: &[(&str, Note)] = &[
    ("fromJSON", FROM_JSON),
    ("fromJson", FROM_JSON),
    ("fromYAML", FROM_YAML),
    ("fromYaml", FROM_YAML),
    ("toYAML", TO_YAML),
    ("toYaml", TO_YAML),
];

pub(super) const FROM_JSON: Note = Note::of(1, from_json).building().strict();
pub(super) const FROM_YAML: Note = Note::of(1, from_yaml).building().strict();
const TO_YAML: Note = Note::of(1, |c| Ok(without_last_newline(to_yaml(c.value(0))))).building();

/// For each token, libyaml looks at every bracket that is open.
const MAX_SCAN_COST: usize = 1 << 28;

pub(super) fn without_last_newline(mut text: String) -> Value {
    if text.ends_with('\n') {
        text.pop();
    }
    text.into()
}

fn from_json(call: &Call) -> Outcome {
    let text = call.text(0)?;
    if text.trim().is_empty() {
        return Ok(Value::Null);
    }
    serde_json::from_str(&text).map_err(|error| {
        format!(
            "the text is not JSON, at line {} column {}",
            error.line(),
            error.column()
        )
    })
}

fn from_yaml(call: &Call) -> Outcome {
    let text = call.text(0)?;
    if text.matches(['[', '{']).count().saturating_mul(text.len()) > MAX_SCAN_COST {
        return Err("the text has too many brackets for its length".into());
    }
    // The parser's own message would quote the text.
    let invalid = |error: serde_yaml::Error| match error.location() {
        Some(place) => format!(
            "the text is not YAML, or is too large, at line {} column {}",
            place.line(),
            place.column()
        ),
        None => "the text is not one YAML document".into(),
    };

    let mut room = MAX_BUILT;
    Measure(&mut room)
        .deserialize(serde_yaml::Deserializer::from_str(&text))
        .map_err(invalid)?;
    let mut document: serde_yaml::Value = serde_yaml::from_str(&text).map_err(invalid)?;
    document.apply_merge().map_err(invalid)?;
    serde_json::to_value(document).map_err(|_| "a key of the YAML is a list or a map".into())
}

/// Walks a document, and stores nothing. It fails once the aliases have expanded past the room that is left.
struct Measure<'a>(&'a mut usize);

impl Measure<'_> {
    fn take<E: de::Error>(&mut self, bytes: usize) -> Result<(), E> {
        *self.0 = self
            .0
            .checked_sub(16 + bytes)
            .ok_or_else(|| E::custom("too large"))?;
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for Measure<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Measure<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("YAML with no tags")
    }

    fn visit_unit<E: de::Error>(mut self) -> Result<(), E> {
        self.take(0)
    }

    fn visit_none<E: de::Error>(self) -> Result<(), E> {
        self.visit_unit()
    }

    fn visit_bool<E: de::Error>(self, _: bool) -> Result<(), E> {
        self.visit_unit()
    }

    fn visit_i64<E: de::Error>(self, _: i64) -> Result<(), E> {
        self.visit_unit()
    }

    fn visit_u64<E: de::Error>(self, _: u64) -> Result<(), E> {
        self.visit_unit()
    }

    fn visit_f64<E: de::Error>(self, _: f64) -> Result<(), E> {
        self.visit_unit()
    }

    fn visit_str<E: de::Error>(mut self, text: &str) -> Result<(), E> {
        self.take(text.len())
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<(), A::Error> {
        while items.next_element_seed(Measure(self.0))?.is_some() {}
        self.take(0)
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut pairs: A) -> Result<(), A::Error> {
        while pairs.next_key_seed(Measure(self.0))?.is_some() {
            pairs.next_value_seed(Measure(self.0))?;
        }
        self.take(0)
    }
}
