//! The grammar of E2E files.

use super::{
    common::{CONDITIONS, INCLUDE, WORDS},
    documents::{HEADER, NOTES},
    grammar::{Field, Shape, Shape::*, optional, required},
};

const BOUNDS: Shape = Either(&[Word, WORDS]);
const ASSERTIONS: &[Field] = &[
    optional("equals", Word),
    optional("notEquals", Word),
    optional("outputContains", Word),
    optional("outputNotContains", Word),
    optional("regex", Word),
    optional("oneOf", WORDS),
    optional("notOneOf", WORDS),
    optional("exists", Flag),
    optional("notExists", Flag),
    optional("greaterThan", Word),
    optional("lessThan", Word),
    optional("greaterThanOrEqual", Word),
    optional("lessThanOrEqual", Word),
    optional("between", BOUNDS),
    optional("notBetween", BOUNDS),
];

const NAMESPACE: Field = optional("namespace", Word);
const EXIT_CODE: Field = optional("exitCode", Count(0, 255));
const OBJECT: &[Field] = &[required("kind", Word), required("name", Word), NAMESPACE];
const SELECTED: &[Field] = &[
    optional("name", Word),
    optional("labelSelector", Word),
    NAMESPACE,
];
const CONTAINER: Field = optional("container", Word);
const FILTERS: &[Field] = &[optional("jq", Word), optional("yq", Word)];
const LEADER: Field = optional(
    "leaderElection",
    Object(&[&[optional("lease", Word), NAMESPACE]]),
);
const NO_POD: Field = optional(
    "leaderElection",
    Unsupported("the operator under test runs outside the cluster, and has no pod"),
);

macro_rules! checks {
    ($key:literal, $($fields:expr),+) => {
        optional($key, List(&Object(&[$($fields),+])))
    };
}

const KUBECTL: Shape = Object(&[&[
    checks!(
        "apply",
        ASSERTIONS,
        &[
            optional("file", Word),
            optional("inline", Word),
            NAMESPACE,
            EXIT_CODE
        ]
    ),
    checks!(
        "patch",
        OBJECT,
        &[
            optional("type", Choice(&["merge", "json", "strategic"])),
            required("patch", Any)
        ]
    ),
    checks!("restart", OBJECT, &[optional("ready", Flag)]),
    checks!(
        "scale",
        OBJECT,
        &[
            required("replicas", Count(0, 1_000_000)),
            optional("ready", Flag)
        ]
    ),
    checks!(
        "delete",
        &[
            optional("file", Word),
            optional("kind", Word),
            optional("name", Word),
            NAMESPACE,
            optional("ignoreNotFound", Flag),
            NO_POD,
        ]
    ),
    checks!(
        "get",
        ASSERTIONS,
        FILTERS,
        SELECTED,
        &[
            required("kind", Word),
            optional("field", Word),
            optional("format", Choice(&["json", "yaml"]))
        ]
    ),
    checks!(
        "port-forward",
        ASSERTIONS,
        FILTERS,
        &[
            optional("service", Word),
            optional("pod", Word),
            NAMESPACE,
            LEADER,
            optional("port", Count(1, 65_535)),
            optional("path", Word),
            optional("method", Word),
            optional("headers", Map(&Word)),
            optional("body", Word),
            optional("wait", Ignored("a check is tried again until it passes")),
            optional("statusCode", Count(100, 599)),
        ]
    ),
    checks!(
        "logs",
        ASSERTIONS,
        FILTERS,
        SELECTED,
        &[CONTAINER, LEADER, optional("since", Word)]
    ),
    checks!(
        "exec",
        ASSERTIONS,
        FILTERS,
        SELECTED,
        &[CONTAINER, NO_POD, required("command", WORDS)]
    ),
    checks!(
        "cp",
        ASSERTIONS,
        FILTERS,
        SELECTED,
        &[CONTAINER, required("src", Word)]
    ),
    checks!("describe", ASSERTIONS, SELECTED, &[required("kind", Word)]),
    checks!("top", ASSERTIONS, SELECTED, &[required("kind", Word)]),
    checks!("events", ASSERTIONS, OBJECT),
    checks!(
        "auth",
        ASSERTIONS,
        &[
            required("verb", Word),
            required("resource", Word),
            optional("as", Word),
            NAMESPACE
        ]
    ),
]]);

const ON_FAILURE: Field = optional(
    "onFailure",
    Object(&[&[optional("kubectl", KUBECTL), optional("commands", WORDS)]]),
);
const EXPECTATION: &[Field] = &[
    optional("name", Word),
    optional(
        "after",
        Choice(&["setup-complete", "cr-applied", "cr-deleted"]),
    ),
    optional("timeout", Duration),
    optional("wait", Duration),
    ON_FAILURE,
    checks!(
        "resources",
        &[
            required("kind", Word),
            optional("name", Word),
            NAMESPACE,
            optional("count", Count(0, 1_000_000)),
            optional("ready", Flag),
        ]
    ),
    checks!("commands", ASSERTIONS, &[required("run", Word), EXIT_CODE]),
    optional("kubectl", KUBECTL),
];

const FILE: Shape = Either(&[
    Word,
    Object(&[&[
        required("path", Word),
        optional("wait", Duration),
        optional(
            "freshCluster",
            Ignored("with `--local`, every file gets a cluster of its own"),
        ),
    ]]),
]);
const SETUP: Shape = Either(&[
    WORDS,
    Object(&[&[
        optional("apply", List(&FILE)),
        optional("helm", Unsupported("install the chart with Helm first")),
        checks!(
            "wait",
            OBJECT,
            &[optional("ready", Flag), optional("timeout", Duration)]
        ),
    ]]),
]);

pub(crate) const E2E: Shape = Object(&[
    HEADER,
    &[
        optional("imports", List(&FILE)),
        optional(
            "spec",
            Object(&[&[
                optional("katalog", Word),
                optional("crd", Word),
                optional("crdFiles", WORDS),
                optional("cr", Word),
                optional("crFiles", WORDS),
                optional(
                    "cluster",
                    Ignored("the test runs in your kubeconfig's cluster, or with `--local`"),
                ),
                optional(
                    "valuesFiles",
                    Ignored("the operator runs as a process, with the variables of this one"),
                ),
                optional("init", Unsupported("copy the example, and name its files")),
                optional(
                    "custom",
                    Object(&[&[required("target", Choice(&["kubernetes"]))]]),
                ),
                optional("setup", SETUP),
                NOTES,
                ON_FAILURE,
                // An item with `include` gets that file's `expect`.
                checks!(
                    "expect",
                    EXPECTATION,
                    CONDITIONS,
                    &[INCLUDE, checks!("expect", EXPECTATION, CONDITIONS)]
                ),
            ]]),
        ),
    ],
]);
