//! The grammar of calls to other servers.

use super::{
    common::{CONDITIONS, FIRES, INCLUDE},
    grammar::{Field, Shape, Shape::*, optional, required},
};

const SECRET_KEY: Shape = Object(&[&[
    required("name", Word),
    required("namespace", Word),
    required("key", Word),
]]);
const AUTH: Field = optional(
    "auth",
    Object(&[&[
        optional("secretRef", SECRET_KEY),
        optional("env", Word),
        optional("token", Word),
        optional("header", Word),
    ]]),
);
const HTTP_ONLY: Shape = Unsupported("only HTTP can be called, and that has no such key");

const CALL: &[Field] = &[
    optional("name", Word),
    optional("url", Text),
    optional(
        "method",
        Choice(&["GET", "POST", "PUT", "PATCH", "DELETE", "HEAD"]),
    ),
    optional("body", Text),
    optional("headers", Map(&Word)),
    AUTH,
    optional("token", Text),
    optional("timeout", Duration),
    optional("expectedStatus", Count(100, 599)),
    optional("continueOnError", Flag),
    optional("cacheFor", Duration),
    FIRES,
    optional("protocol", Word),
    optional("query", HTTP_ONLY),
    optional("poolSize", HTTP_ONLY),
    optional(
        "retryBackoff",
        Ignored("a failed call is retried with the entry's own backoff"),
    ),
    optional("sleep", Ignored("it has none in Orkestra either")),
];

/// An item with `include` gets that file's `calls`.
pub(super) const EXTERNAL: Field = optional(
    "external",
    List(&Object(&[
        CALL,
        CONDITIONS,
        &[
            INCLUDE,
            optional("calls", List(&Object(&[CALL, CONDITIONS]))),
        ],
    ])),
);

const ROUTE: Shape = Choice(&["cr", "events", "health", "info", "metrics"]);
pub(super) const SOURCE: Field = optional(
    "source",
    Object(&[&[
        optional("endpoint", Text),
        optional("host", Text),
        optional("protocol", ROUTE),
        optional("type", ROUTE),
        optional("cacheFor", Duration),
        AUTH,
    ]]),
);
