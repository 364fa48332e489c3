//! The grammar of validation and mutation rules.

use super::{
    calls::EXTERNAL,
    common::{COMPARISON, CONDITIONS, FIRES, INCLUDE, VALUE_TYPE},
    grammar::{Field, Shape, Shape::*, optional, required},
};

const VALIDATION_RULE: Shape = Object(&[
    COMPARISON,
    CONDITIONS,
    &[
        optional("message", Text),
        optional("action", Choice(&["deny", "warn"])),
        optional("link", Word),
        FIRES,
    ],
]);

const MUTATION_RULE: Shape = Object(&[
    &[
        required("field", Text),
        optional("default", Any),
        optional("override", Any),
        optional("valueType", VALUE_TYPE),
        FIRES,
    ],
    CONDITIONS,
]);

pub(super) const ADMISSION: &[Field] = &[
    optional(
        "validation",
        Object(&[&[optional("rules", List(&VALIDATION_RULE)), INCLUDE, EXTERNAL]]),
    ),
    optional(
        "mutation",
        Object(&[&[
            optional("rules", List(&MUTATION_RULE)),
            optional("mutateFirst", Flag),
            INCLUDE,
            EXTERNAL,
        ]]),
    ),
];
