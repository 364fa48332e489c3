//! Pieces of grammar that many blocks share.

use super::grammar::{Field, Shape, Shape::*, optional, required};
use crate::node::Node;

pub(super) const TEXTS: Shape = List(&Text);
pub(super) const WORDS: Shape = List(&Word);
pub(super) const INCLUDE: Field = optional("include", Word);
pub(super) const DESCRIPTION: Field = optional("description", Word);

/// Labels, annotations and selectors: a map, or in the oldest dialect a list of pairs.
pub(super) const LABELS: Shape = Upgraded {
    current: &Map(&Text),
    old: &List(&Object(&[&[
        required("key", Word),
        optional("value", Text),
    ]])),
    upgrade: |pairs| {
        let value = |pair: &Node| {
            pair.get("value")
                .cloned()
                .unwrap_or_else(|| Node::string(pair.span, ""))
        };
        Node::map(
            pairs.span,
            pairs
                .items()
                .iter()
                .filter_map(|pair| Some((pair.text("key")?.into(), value(pair)))),
        )
    },
};

/// A field, and what must be true of it.
pub(super) const COMPARISON: &[Field] = &[
    optional("field", Text),
    optional("operator", Word),
    optional("value", OPERAND),
    optional("valueType", Word),
    optional("negate", Flag),
    optional("exists", Flag),
    optional("notExists", Flag),
    optional("equals", Text),
    optional("notEquals", Text),
    optional("contains", Text),
    optional("notContains", Text),
    optional("prefix", Text),
    optional("notPrefix", Text),
    optional("suffix", Text),
    optional("notSuffix", Text),
    optional("regex", Text),
    optional("greaterThan", Text),
    optional("lessThan", Text),
    optional("greaterThanOrEqual", Text),
    optional("lessThanOrEqual", Text),
    optional("min", Text),
    optional("max", Text),
    optional("between", OPERAND),
    optional("notBetween", OPERAND),
    optional("in", OPERAND),
    optional("notIn", OPERAND),
];

const OPERAND: Shape = Either(&[Text, TEXTS]);
const DAYS: Shape = Either(&[Word, WORDS]);

pub(super) const CONDITION: Shape = Object(&[
    COMPARISON,
    &[
        optional(
            "time",
            Object(&[&[optional("after", Word), optional("before", Word)]]),
        ),
        optional(
            "dayOfWeek",
            Object(&[&[
                optional("in", DAYS),
                optional("notIn", DAYS),
                optional("weekday", Flag),
                optional("weekend", Flag),
            ]]),
        ),
        optional("cron", Word),
        optional("duration", Duration),
        optional(
            "source",
            Unsupported("only entries of this process can be read"),
        ),
    ],
]);

pub(crate) const CONDITIONS: &[Field] = &[
    optional("when", List(&CONDITION)),
    optional("or", List(&CONDITION)),
    optional("anyOf", List(&CONDITION)),
];

pub(super) const VALUE_TYPE: Shape = Choice(&[
    "string", "str", "int", "integer", "float", "number", "bool", "boolean", "auto",
]);
pub(super) const FIRES: Field = optional("fires", Object(&[&[optional("reconcile", Flag)]]));

const STATUS_FIELD: Shape = Object(&[
    &[
        required("path", Word),
        optional("value", Text),
        optional("type", VALUE_TYPE),
        optional("clearOnFalse", Flag),
    ],
    CONDITIONS,
]);
pub(super) const STATUS_FIELDS: &[Field] = &[optional("fields", List(&STATUS_FIELD)), INCLUDE];

pub(super) const STATUS_CONDITIONS: Shape = List(&Object(&[
    &[
        required("type", Word),
        optional("reason", Text),
        optional("message", Text),
    ],
    CONDITIONS,
]));

pub(super) const FOR_EACH: Field = optional(
    "forEach",
    Object(&[&[required("field", Word), optional("as", Word)]]),
);

pub(super) const IMPORTS: Shape = List(&Object(&[
    CONDITIONS,
    &[
        FOR_EACH,
        required("motif", Word),
        optional("with", Map(&Any)),
        optional("as", Word),
        optional("oci", Flag),
        optional("version", Word),
        optional(
            "auth",
            Unsupported("log in with `docker login`, whose credentials Konsort uses"),
        ),
        optional("external", Bool),
        optional(
            "secretStore",
            Object(&[&[
                required("name", Text),
                optional("kind", OneOf(&["ClusterSecretStore", "SecretStore"])),
            ]]),
        ),
        optional(
            "remote",
            Object(&[&[optional("path", Text), optional("refreshInterval", Text)]]),
        ),
    ],
]));
