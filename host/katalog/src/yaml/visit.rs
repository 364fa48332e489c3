//! Drives serde_yaml, which has no spans and forgets how a number was written.
//!
//! A first pass numbers every key and value. A second, which knows where the scalars are, asks for each
//! as a string. A span is found by running the first pass again, and failing at that number.

use std::fmt;

use serde::de::{
    self, Deserialize, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor,
};
use serde_json::Value;

use crate::{
    model::Cast,
    node::{Data, Node, Pair, Scalar, Span},
};

pub(super) const MAX_DEPTH: usize = 64;
/// Keys and values in a file, and the bytes of their text, once aliases are expanded.
const MAX_VALUES: usize = 300_000;
const MAX_TEXT: usize = 16 << 20;

pub(super) fn too_many_values() -> String {
    format!(
        "with its aliases expanded, the file is over the limit of {MAX_VALUES} values or {} MiB",
        MAX_TEXT >> 20
    )
}

pub(super) fn read(text: &str, file: usize) -> Result<Vec<Node>, serde_yaml::Error> {
    let mut pass = FirstPass {
        file,
        ..FirstPass::default()
    };

    let mut documents: Vec<Node> = serde_yaml::Deserializer::from_str(text)
        .map(|document| pass.deserialize(document))
        .collect::<Result<_, _>>()?;
    for (node, document) in documents
        .iter_mut()
        .zip(serde_yaml::Deserializer::from_str(text))
    {
        SecondPass(node).deserialize(document)?;
    }
    Ok(documents)
}

/// The byte offset and the path of a span's index.
pub(crate) fn locate(text: &str, index: usize) -> Option<(usize, String)> {
    let mut pass = FirstPass {
        stop_at: Some(index),
        ..FirstPass::default()
    };

    let error = serde_yaml::Deserializer::from_str(text)
        .find_map(|document| pass.deserialize(document).err())?;
    let path = pass.path.concat();
    Some((
        text.floor_char_boundary(error.location()?.index()),
        path.trim_start_matches('.').into(),
    ))
}

#[derive(Default)]
struct FirstPass {
    file: usize,
    count: usize,
    bytes: usize,
    path: Vec<String>,
    stop_at: Option<usize>,
}

impl FirstPass {
    fn next<E: de::Error>(&mut self, bytes: usize) -> Result<Span, E> {
        let span = Span {
            file: self.file,
            index: self.count,
        };

        self.count += 1;
        self.bytes += bytes;
        if self.stop_at == Some(span.index) {
            Err(E::custom("found"))
        } else if self.path.len() > MAX_DEPTH {
            Err(E::custom(format!(
                "the file is nested more than {MAX_DEPTH} levels deep"
            )))
        } else if self.count > MAX_VALUES || self.bytes > MAX_TEXT {
            Err(E::custom(too_many_values()))
        } else {
            Ok(span)
        }
    }

    fn scalar<E: de::Error>(&mut self, value: impl Into<Value>) -> Result<Node, E> {
        let value = value.into();
        let span = self.next(value.as_str().map_or(0, str::len))?;
        Ok(Node {
            span,
            data: Data::Scalar(Scalar {
                text: String::new(),
                value,
                cast: Cast::Infer,
                structure: None,
            }),
        })
    }
}

impl<'de> DeserializeSeed<'de> for &mut FirstPass {
    type Value = Node;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Node, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for &mut FirstPass {
    type Value = Node;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a value")
    }

    fn visit_unit<E: de::Error>(self) -> Result<Node, E> {
        Ok(Node {
            span: self.next(0)?,
            data: Data::Null,
        })
    }

    fn visit_none<E: de::Error>(self) -> Result<Node, E> {
        self.visit_unit()
    }

    fn visit_bool<E: de::Error>(self, value: bool) -> Result<Node, E> {
        self.scalar(value)
    }

    fn visit_i64<E: de::Error>(self, value: i64) -> Result<Node, E> {
        self.scalar(value)
    }

    fn visit_u64<E: de::Error>(self, value: u64) -> Result<Node, E> {
        self.scalar(value)
    }

    // JSON has no such numbers. Null here becomes their text in the second pass.
    fn visit_i128<E: de::Error>(self, _: i128) -> Result<Node, E> {
        self.scalar(Value::Null)
    }

    fn visit_u128<E: de::Error>(self, _: u128) -> Result<Node, E> {
        self.scalar(Value::Null)
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<Node, E> {
        self.scalar(value)
    }

    fn visit_str<E: de::Error>(self, value: &str) -> Result<Node, E> {
        self.scalar(value)
    }

    fn visit_enum<A: de::EnumAccess<'de>>(self, _: A) -> Result<Node, A::Error> {
        Err(de::Error::custom(
            "YAML tags are not supported, so a value that starts with `!` needs quotes",
        ))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut sequence: A) -> Result<Node, A::Error> {
        let span = self.next(0)?;
        let mut items = Vec::new();
        loop {
            self.path.push(format!("[{}]", items.len()));
            let item = sequence.next_element_seed(&mut *self)?;
            self.path.pop();
            let Some(item) = item else {
                return Ok(Node {
                    span,
                    data: Data::List(items),
                });
            };
            items.push(item);
        }
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Node, A::Error> {
        let span = self.next(0)?;
        let mut pairs = Vec::new();
        while let Some((key, key_span)) = map.next_key_seed(Key(self))? {
            pairs.push(Pair {
                key,
                key_span,
                value: map.next_value_seed(&mut *self)?,
            });
            self.path.pop();
        }

        Ok(Node {
            span,
            data: Data::Map(pairs),
        })
    }
}

/// Reads a key as text, whatever it looks like, and enters it into the path.
struct Key<'a>(&'a mut FirstPass);

impl<'de> DeserializeSeed<'de> for Key<'_> {
    type Value = (String, Span);

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        deserializer.deserialize_str(self)
    }
}

impl Visitor<'_> for Key<'_> {
    type Value = (String, Span);

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a plain key")
    }

    fn visit_str<E: de::Error>(self, key: &str) -> Result<Self::Value, E> {
        self.0.path.push(format!(".{key}"));
        Ok((key.into(), self.0.next(key.len())?))
    }
}

/// The second pass: fills in each scalar's text.
struct SecondPass<'a>(&'a mut Node);

impl<'de> DeserializeSeed<'de> for SecondPass<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        match &mut self.0.data {
            Data::Null => {
                IgnoredAny::deserialize(deserializer)?;
                Ok(())
            }
            Data::Scalar(scalar) => {
                scalar.text = String::deserialize(deserializer)?;
                if scalar.value.is_null() {
                    scalar.value = scalar.text.clone().into();
                }
                Ok(())
            }
            Data::List(_) | Data::Map(_) => deserializer.deserialize_any(self),
        }
    }
}

impl<'de> Visitor<'de> for SecondPass<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("what the first pass saw")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut sequence: A) -> Result<(), A::Error> {
        let Data::List(items) = &mut self.0.data else {
            return Ok(());
        };

        for item in items {
            sequence.next_element_seed(SecondPass(item))?;
        }
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        let Data::Map(pairs) = &mut self.0.data else {
            return Ok(());
        };

        for pair in pairs {
            map.next_key::<IgnoredAny>()?;
            map.next_value_seed(SecondPass(&mut pair.value))?;
        }
        Ok(())
    }
}
