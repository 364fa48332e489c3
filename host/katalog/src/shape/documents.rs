//! The grammar of whole files.

use super::{
    admission::ADMISSION,
    common::{DESCRIPTION, IMPORTS, INCLUDE, LABELS, STATUS_CONDITIONS, STATUS_FIELDS, WORDS},
    gateway::{GATEWAY, SERVE},
    grammar::{Field, Shape, Shape::*, optional, required},
    operator_box::{GUARDS, NORMALIZE, OPERATOR_BOX, POOL, PROTECTION, ROLLOUT},
    resources::{BLOCKS, BUDGET, CPU_TARGET, LIMITS, NETWORK_POLICY, QUOTA, SCALING},
    workloads::{COMPUTE, CONTAINER_SECURITY, POD_SECURITY, PROBE_TIMING, SURGE},
};
use crate::node::Node;

const DESCRIBES: Shape = Ignored("it only describes the operator to Orkestra's own tools");
const WEBHOOKS: Shape = Ignored(
    "a host that runs with `--webhook-listen`, as in the chart, serves webhooks for all rules",
);
const GO_TYPES: Shape = Ignored("Konsort needs no Go types");

pub(super) const HEADER: &[Field] = &[
    required(
        "apiVersion",
        Choice(&["orkestra.orkspace.io/v1", "orkestra.konductor.io/v1Alpha"]),
    ),
    required("kind", Word),
    required(
        "metadata",
        Object(&[&[
            required("name", Word),
            DESCRIPTION,
            optional("version", Word),
            optional("author", Word),
            optional("license", Word),
            optional("tags", WORDS),
            optional("namespace", Word),
        ]]),
    ),
];

const NOTE_LIST: Shape = List(&Object(&[&[
    required("name", Word),
    required("expression", Text),
    DESCRIPTION,
]]));

pub(super) const NOTES: Field = optional(
    "notes",
    Upgraded {
        current: &Object(&[&[optional("functions", NOTE_LIST), INCLUDE]]),
        old: &NOTE_LIST,
        upgrade: |list| Node::map(list.span, [("functions".into(), list)]),
    },
);

macro_rules! profiles {
    ($key:literal, $($fields:expr),+) => {
        optional($key, List(&Object(&[&[required("name", Word), DESCRIPTION], $($fields),+])))
    };
}

/// What Katalogs and Motifs can both define.
const DEFINITIONS: &[Field] = &[
    optional("templates", Choice(&["go", "helm", "jinja"])),
    NOTES,
    optional(
        "profiles",
        Object(&[&[
            profiles!("resources", COMPUTE),
            profiles!("probes", PROBE_TIMING),
            profiles!("rollingUpdate", SURGE),
            profiles!("pdb", BUDGET),
            profiles!(
                "containerSecurity",
                CONTAINER_SECURITY[0],
                CONTAINER_SECURITY[1]
            ),
            profiles!(
                "securityContext",
                CONTAINER_SECURITY[0],
                CONTAINER_SECURITY[1]
            ),
            profiles!("podSecurity", POD_SECURITY[0], POD_SECURITY[1]),
            profiles!("networkPolicies", NETWORK_POLICY),
            profiles!("resourceQuotas", QUOTA),
            profiles!("limitRanges", LIMITS),
            profiles!(
                "hpa",
                &[CPU_TARGET, optional("behavior", Object(&[SCALING]))]
            ),
            profiles!("reconciler", POOL),
            INCLUDE,
        ]]),
    ),
];

const NEED: Shape = Choice(&["started", "healthy"]);

const SETUP: Shape = Upgraded {
    current: &Object(&[&[
        optional("apply", WORDS),
        optional(
            "wait",
            List(&Object(&[&[
                optional("apiVersion", Word),
                required("kind", Word),
                required("name", Word),
                optional("namespace", Word),
                optional("timeout", Duration),
            ]])),
        ),
        optional("helm", Unsupported("install the chart with Helm first")),
    ]]),
    old: &WORDS,
    upgrade: |list| Node::map(list.span, [("apply".into(), list)]),
};

const COLUMN: Shape = Either(&[
    Word,
    Object(&[&[
        required("path", Word),
        optional("name", Word),
        DESCRIPTION,
        optional("priority", Count(0, 100)),
    ]]),
]);
const SCHEMA: Shape = Object(&[&[
    optional("spec", Map(&Any)),
    optional("status", Map(&Any)),
    optional("types", Map(&Any)),
    optional("columns", List(&COLUMN)),
]]);

const CONVERSION: Shape = Object(&[&[
    optional(
        "paths",
        List(&Object(&[&[
            required("from", Word),
            required("to", Word),
            required("spec", Map(&Any)),
        ]])),
    ),
    optional("storageVersion", Word),
    optional("updateCRD", Flag),
    optional("participant", Flag),
    INCLUDE,
]]);

const ENTRY: &[Field] = &[
    optional("enabled", Flag),
    DESCRIPTION,
    optional(
        "apiTypes",
        Object(&[&[
            optional("group", Word),
            optional("version", Word),
            optional("kind", Word),
            optional("plural", Word),
            optional("apiPath", Choice(&["/apis", "/api"])),
            optional("location", GO_TYPES),
            optional("object", GO_TYPES),
            optional("objectList", GO_TYPES),
            optional("alias", GO_TYPES),
        ]]),
    ),
    optional("schema", SCHEMA),
    optional("crdFile", Word),
    optional("crFiles", WORDS),
    optional("setup", SETUP),
    optional("namespaced", Flag),
    optional("namespace", Word),
    optional(
        "dependsOn",
        Either(&[
            WORDS,
            Map(&Either(&[NEED, Object(&[&[optional("condition", NEED)]])])),
        ]),
    ),
    optional("imports", IMPORTS),
    optional("admission", Object(&[ADMISSION])),
    optional("labels", LABELS),
    optional("labelSelector", LABELS),
    optional("fieldSelector", LABELS),
    optional("forceConflict", Flag),
    optional("operatorBox", OPERATOR_BOX),
    ROLLOUT,
    optional("serve", SERVE),
    optional("idp", SERVE),
    optional(
        "endpoints",
        Ignored("every entry has its health and info routes"),
    ),
    optional("webhooks", WEBHOOKS),
    optional("enrich", Any),
    optional("enrichAll", Flag),
    optional("mode", GO_TYPES),
    optional("conversion", CONVERSION),
    optional("crossAccess", Flag),
    NORMALIZE,
    PROTECTION,
];

/// By name, or in the oldest dialect a list in which each has its `name`.
const ENTRIES: Shape = Upgraded {
    current: &Map(&Object(&[ENTRY, POOL, GUARDS, ADMISSION])),
    old: &List(&Object(&[
        &[required("name", Word)],
        ENTRY,
        POOL,
        GUARDS,
        ADMISSION,
    ])),
    upgrade: |list| {
        let named = |entry: &Node| {
            let mut entry = entry.clone();
            let name = entry.remove("name")?;
            Some((name.value.as_text().into(), entry))
        };
        Node::map(list.span, list.items().iter().filter_map(named))
    },
};

const PROTECTING_WEBHOOK: &[Field] = &[
    optional("enabled", Flag),
    optional("failurePolicy", OneOf(&["Fail", "Ignore"])),
    optional(
        "cleanupOnShutdown",
        Ignored("the webhooks stay until the operator is uninstalled"),
    ),
];

const KATALOG_BODY: &[Field] = &[
    optional(
        "spec",
        Object(&[&[
            optional("crds", ENTRIES),
            optional("finalizers", WORDS),
            optional("imports", IMPORTS),
        ]]),
    ),
    optional(
        "security",
        Object(&[&[
            optional("webhooks", WEBHOOKS),
            optional(
                "deletionProtection",
                Object(&[PROTECTING_WEBHOOK, &[optional("strictMode", Flag)]]),
            ),
            optional(
                "namespaceProtection",
                Object(&[
                    PROTECTING_WEBHOOK,
                    &[
                        optional("allowedNamespaces", WORDS),
                        optional("restrictedNamespaces", WORDS),
                    ],
                ]),
            ),
            optional(
                "conversion",
                Object(&[&[
                    optional("enabled", Flag),
                    optional(
                        "conversionWindow",
                        Ignored("Konsort keeps no statistics of conversions"),
                    ),
                ]]),
            ),
        ]]),
    ),
    optional("gateway", GATEWAY),
    optional("crossAccess", Flag),
    optional(
        "notification",
        Unsupported("alert on Konsort's metrics or Events"),
    ),
    optional(
        "providers",
        Unsupported("call the provider's API from a plugin"),
    ),
    optional("lifecycle", DESCRIBES),
    optional("publish", DESCRIBES),
];

pub(crate) const KATALOG: Shape = Object(&[HEADER, DEFINITIONS, KATALOG_BODY]);

pub(crate) const KOMPOSER: Shape = Object(&[
    HEADER,
    DEFINITIONS,
    KATALOG_BODY,
    &[optional(
        "imports",
        Object(&[&[
            optional("files", WORDS),
            optional(
                "registry",
                Unsupported("download the Katalog, and list it under `files`"),
            ),
            optional(
                "helm",
                Unsupported(
                    "render the chart with `helm template`, and list the Katalog under `files`",
                ),
            ),
        ]]),
    )],
]);

const INPUT: Shape = Object(&[&[
    required("name", Word),
    DESCRIPTION,
    optional("required", Flag),
    optional("default", Any),
    optional(
        "type",
        Choice(&[
            "string", "integer", "int", "number", "float", "bool", "boolean", "list", "array",
            "map", "object",
        ]),
    ),
]]);

pub(crate) const MOTIF: Shape = Object(&[
    HEADER,
    DEFINITIONS,
    &[
        optional("inputs", List(&INPUT)),
        optional("imports", IMPORTS),
        optional(
            "resources",
            Object(&[BLOCKS, &[optional("onCreate", Object(&[BLOCKS]))]]),
        ),
        optional(
            "status",
            Object(&[STATUS_FIELDS, &[optional("conditions", STATUS_CONDITIONS)]]),
        ),
        optional("admission", Object(&[ADMISSION])),
    ],
]);
