//! The grammar of Simulate files.

use super::{
    common::WORDS,
    documents::HEADER,
    grammar::{Field, Shape, Shape::*, optional, required},
};

const CYCLE: Shape = Count(1, 1000);
const OPERATIONS: Shape = List(&Object(&[&[
    optional("cycle", CYCLE),
    optional(
        "verb",
        Choice(&["create", "apply", "update", "patch", "delete"]),
    ),
    required("resource", Word),
    optional("name", Word),
    optional("count", Count(1, 1_000_000)),
]]));
const EXPECT: &[Field] = &[
    optional("steady", Flag),
    optional("steadyAt", CYCLE),
    optional("noErrors", Flag),
    optional("ops", OPERATIONS),
    optional("absent", OPERATIONS),
];

/// A manifest, of which only `kind` and `metadata.name` need be given.
const OBJECTS: Shape = List(&Map(&Any));
const STATE: &[Field] = &[
    optional("objects", OBJECTS),
    optional("noObjects", WORDS),
    optional("status", Map(&Any)),
    optional(
        "conditions",
        List(&Object(&[&[
            required("type", Word),
            optional(
                "status",
                Choice(&["True", "False", "Unknown", "true", "false"]),
            ),
            optional("reason", Word),
            optional("message", Word),
        ]])),
    ),
    optional(
        "events",
        List(&Object(&[&[
            required("reason", Word),
            optional("message", Word),
        ]])),
    ),
    optional("denied", Word),
];
const EXPECTATION: Field = optional(
    "expect",
    Object(&[
        EXPECT,
        STATE,
        &[optional("crds", Map(&Object(&[EXPECT, STATE])))],
    ]),
);

const CHILDREN: Shape = Either(&[Word, WORDS]);
const STEP: Shape = Object(&[&[
    optional("name", Word),
    optional("crd", Word),
    optional("wait", Duration),
    optional("apply", OBJECTS),
    optional("ready", CHILDREN),
    optional("fail", CHILDREN),
    optional("edit", Map(&Any)),
    optional("delete", Either(&[Word, WORDS])),
    EXPECTATION,
]]);

pub(crate) const SIMULATE: Shape = Object(&[
    HEADER,
    &[
        optional("imports", WORDS),
        optional(
            "spec",
            Object(&[&[
                required("katalog", Word),
                optional("cr", Word),
                optional("crFiles", WORDS),
                optional("crd", Word),
                optional("crdFiles", WORDS),
                optional("cycles", CYCLE),
                optional("skipExternal", Flag),
                optional("target", Word),
                EXPECTATION,
                optional("steps", List(&STEP)),
            ]]),
        ),
    ],
]);
