//! The grammar of an `operatorBox`, with every place that any dialect puts a key.

use super::{
    calls::{EXTERNAL, SOURCE},
    common::{
        CONDITIONS, FOR_EACH, IMPORTS, INCLUDE, LABELS, STATUS_CONDITIONS, STATUS_FIELDS, WORDS,
    },
    grammar::{Field, Shape, Shape::*, optional, required},
    resources::BLOCKS,
};
use crate::model::ProfileClass;

const WORKERS: Field = optional("workers", Count(1, 1000));
const RESYNC: Field = optional("resync", Duration);
const DEPTH: Shape = Count(0, 1_000_000_000);

const BACKOFF: Shape = Object(&[&[
    optional("initial", Duration),
    optional("max", Duration),
    optional("multiplier", Word),
    optional(
        "maxAttempts",
        Ignored("a passing failure is retried until it passes"),
    ),
]]);

pub(super) const POOL: &[Field] = &[
    WORKERS,
    RESYNC,
    optional(
        "queue",
        Object(&[&[
            optional("maxDepth", DEPTH),
            optional("failureThreshold", Count(1, 1_000_000)),
            optional("retryBackoff", Either(&[Duration, BACKOFF])),
            optional(
                "behaviour",
                Ignored("a queue holds each CR once, and drops no work"),
            ),
        ]]),
    ),
];

const KINDS: Shape = List(&Object(&[&[
    optional("kind", Word),
    optional("apiVersion", Word),
    optional("group", Word),
    optional("version", Word),
    optional("plural", Word),
]]));
const HOST_GRANT: Shape = Object(&[&[
    required("host", Word),
    optional("shadow", Choice(&["read"])),
    optional(
        "headers",
        Map(&Object(&[&[
            optional("prefix", Word),
            required(
                "secretRef",
                Object(&[&[
                    required("name", Word),
                    required("key", Word),
                    optional("namespace", Word),
                ]]),
            ),
        ]])),
    ),
]]);
const PATCH: &[Field] = &[
    required("apiVersion", Text),
    required("kind", Text),
    required("name", Text),
    optional("namespace", Text),
    required("patch", Either(&[Map(&Any), Any])),
    optional("force", Flag),
    FOR_EACH,
];
const PATCHES: &[Field] = &[optional("patches", List(&Object(&[PATCH, CONDITIONS])))];
const GO_CODE: Shape = Unsupported("Go code cannot be loaded; name a Wasm component with `plugin`");
const PLUGIN: &[Field] = &[
    optional("plugin", Word),
    optional("args", Map(&Any)),
    optional("managedResources", KINDS),
    optional("resources", KINDS),
    optional(
        "grants",
        Object(&[&[
            optional("read", KINDS),
            optional("http", List(&Either(&[Word, HOST_GRANT]))),
            optional("patch", KINDS),
            optional("files", WORDS),
            optional("namespaces", WORDS),
        ]]),
    ),
    optional(
        "limits",
        Object(&[&[optional("memory", Word), optional("timeout", Duration)]]),
    ),
    optional("location", GO_CODE),
    optional("function", GO_CODE),
    optional("alias", GO_CODE),
    EXTERNAL,
];

const LABEL_REQUIREMENT: Shape = Object(&[&[
    required("key", Word),
    required(
        "operator",
        Choice(&["In", "NotIn", "Exists", "DoesNotExist"]),
    ),
    optional("values", WORDS),
]]);
const LABEL_SELECTOR: Shape = Object(&[&[
    optional("matchLabels", Map(&Word)),
    optional("matchExpressions", List(&LABEL_REQUIREMENT)),
]]);

pub(super) const ROLLOUT: Field = optional(
    "rollout",
    Object(&[&[
        optional("maxDeletes", DEPTH),
        optional("accept", Word),
        optional("canary", Word),
        optional("steps", WORDS),
        optional("first", LABEL_SELECTOR),
        optional("bake", Duration),
        optional("deadline", Duration),
        optional("maxBroken", Word),
    ]]),
);

const CODE: &[Field] = &[
    ROLLOUT,
    optional("default", Flag),
    optional(
        "hooks",
        Object(&[PLUGIN, &[optional("runHooksFirst", Flag)]]),
    ),
    optional("constructor", Object(&[PLUGIN])),
];

const RECONCILER: &[Field] = &[
    optional("profile", Profile(ProfileClass::Reconciler)),
    optional("timeout", Duration),
    optional("requeue", Object(&[&[optional("after", Text)], CONDITIONS])),
    optional(
        "remote",
        Unsupported("write the reconciler as a `constructor` plugin"),
    ),
    INCLUDE,
];

const GATE: Shape = Object(&[
    CONDITIONS,
    &[
        optional("failPolicy", Choice(&["open", "closed"])),
        optional("sentinels", Unsupported("test the CR's fields with `when`")),
        EXTERNAL,
    ],
]);

const CROSS: Field = optional(
    "cross",
    List(&Object(&[&[
        optional("crd", Word),
        optional("as", Word),
        optional(
            "selector",
            Object(&[&[
                optional("name", Text),
                optional("namespace", Text),
                optional("matchLabels", LABELS),
            ]]),
        ),
        optional("labelSelector", LABELS),
        optional("labels", LABELS),
        SOURCE,
    ]])),
);

const PHASES: &[Field] = &[
    optional("onCreate", Object(&[BLOCKS, CONDITIONS])),
    optional("onReconcile", Object(&[BLOCKS, PATCHES, CONDITIONS])),
    optional(
        "onDelete",
        Object(&[
            BLOCKS,
            CONDITIONS,
            &[
                optional("ordered", Flag),
                optional("timeout", Duration),
                optional(
                    "groups",
                    List(&Object(&[&[optional("name", Word)], BLOCKS])),
                ),
            ],
        ]),
    ),
    optional("imports", IMPORTS),
    optional(
        "preReconcile",
        Object(&[
            CONDITIONS,
            &[
                optional("enqueueGate", GATE),
                optional("reconcileGate", GATE),
                EXTERNAL,
            ],
        ]),
    ),
    CROSS,
    optional(
        "lookup",
        List(&Object(&[&[
            required("as", Word),
            optional("apiVersion", Word),
            required("kind", Word),
            required("name", Text),
            optional("namespace", Text),
        ]])),
    ),
];

const WATCH: Field = optional(
    "watch",
    List(&Object(&[&[
        optional("apiVersion", Word),
        required("kind", Word),
        optional("namespace", Word),
        optional("name", Word),
        optional("on", List(&Choice(&["create", "update", "delete"]))),
        optional(
            "keyFrom",
            Object(&[&[
                optional("label", Word),
                optional("name", Word),
                optional("namespace", Word),
            ]]),
        ),
        optional("index", Ignored("only Go code could use an index")),
    ]])),
);

const STATUS: Field = optional(
    "status",
    Object(&[
        STATUS_FIELDS,
        &[
            optional("conditions", Either(&[Flag, STATUS_CONDITIONS])),
            optional("ready", Choice(&["reconciled", "children"])),
        ],
    ]),
);

pub(super) const NORMALIZE: Field = optional(
    "normalize",
    Object(&[&[
        optional("spec", Map(&Any)),
        optional(
            "types",
            Map(&Choice(&[
                "int", "integer", "float", "number", "bool", "boolean", "string",
            ])),
        ),
        optional("audit", Flag),
    ]]),
);

pub(super) const PROTECTION: Field = optional(
    "deletionProtection",
    Object(&[&[
        optional("protectCRD", Flag),
        optional("protectCRs", Flag),
        optional("strictMode", Flag),
    ]]),
);

const RUNTIME: &[Field] = &[
    PROTECTION,
    optional("finalizers", WORDS),
    optional(
        "autoscale",
        Object(&[&[
            optional(
                "profile",
                Choice(&[
                    "burst",
                    "steady",
                    "batch",
                    "latency-sensitive",
                    "cost-optimized",
                ]),
            ),
            optional("interval", Duration),
            optional("cooldown", Duration),
            optional("conditions", Object(&[CONDITIONS])),
            optional(
                "do",
                Object(&[&[WORKERS, RESYNC, optional("queueDepth", DEPTH)]]),
            ),
        ]]),
    ),
    optional("rollBackOnError", Ignored("it has none in Orkestra either")),
];

pub(super) const GUARDS: &[Field] = &[
    optional("allowedNamespaces", WORDS),
    optional("restrictedNamespaces", WORDS),
    optional("removeFinalizers", Flag),
    optional("ignoreStatusPatch", Flag),
    optional("ignoreObservedGeneration", Flag),
];

pub(super) const OPERATOR_BOX: Shape = Object(&[
    PHASES,
    CODE,
    RUNTIME,
    GUARDS,
    CONDITIONS,
    &[
        STATUS,
        WATCH,
        optional("reconciler", Object(&[POOL, CODE, RECONCILER])),
        optional(
            "reconcile",
            Object(&[POOL, CODE, RECONCILER, PHASES, &[NORMALIZE]]),
        ),
        optional("emit", Object(&[&[STATUS]])),
        optional("observe", Object(&[&[WATCH, CROSS, INCLUDE]])),
        optional("runtime", Object(&[RUNTIME, GUARDS])),
        optional(
            "providers",
            Unsupported("call the provider's API from a plugin"),
        ),
    ],
]);
