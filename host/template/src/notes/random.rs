//! Generated values, from the operating system's seed and a cryptographic generator.

use base64::{Engine, prelude::BASE64_URL_SAFE};
use rand::distr::{Alphanumeric, SampleString};

use super::call::{Call, Note, Outcome};

/// What a random note gives when there is no cluster to keep its value in.
pub const GENERATED: &str = "<generated>";

const MAX_LENGTH: usize = 4096;

/// The notes that give a new value at every call.
pub const RANDOM_NOTES: [&str; 3] = ["randomAlphanumeric", "randomHex", "randomBase64"];

pub(super) const NOTES: &[(&str, Note)] = &[
    (
        RANDOM_NOTES[0],
        Note::of(1, |c| {
            generate(c, |length| {
                Alphanumeric.sample_string(&mut rand::rng(), length)
            })
        }),
    ),
    (
        RANDOM_NOTES[1],
        Note::of(1, |c| generate(c, |length| hex::encode(bytes(length)))),
    ),
    (
        RANDOM_NOTES[2],
        Note::of(1, |c| {
            generate(c, |length| BASE64_URL_SAFE.encode(bytes(length)))
        }),
    ),
];

fn generate(call: &Call, make: fn(usize) -> String) -> Outcome {
    match call.count(0)? {
        1..=MAX_LENGTH if call.offline => Ok(GENERATED.into()),
        length @ 1..=MAX_LENGTH => Ok(make(length).into()),
        _ => Err(format!("the length must be from 1 to {MAX_LENGTH}")),
    }
}

fn bytes(length: usize) -> Vec<u8> {
    rand::random_iter().take(length).collect()
}
