//! The grammar of `gateway`, and of an entry's `serve`.

use super::{
    common::{CONDITIONS, DESCRIPTION, INCLUDE, WORDS},
    grammar::{Field, Shape, Shape::*, optional, required},
    operator_box::OPERATOR_BOX,
};

const REMOTE_CLUSTERS: Field = optional(
    "clusters",
    Unsupported("a gateway writes only to its own cluster; run one in each"),
);
const INTAKE: Shape =
    Unsupported("have a pipeline call the gateway, with an OIDC token or a `generic` webhook");

const SECRET_REF: Shape = Object(&[&[
    required("name", Word),
    required("key", Word),
    optional("namespace", Word),
    optional("rotateAfter", Duration),
]]);
const AUDIENCE: Field = optional("audience", Word);
const TOKEN: Shape = Object(&[&[
    required("name", Word),
    optional("token", Word),
    optional("secretRef", SECRET_REF),
    optional(
        "oidc",
        Object(&[&[
            required("issuer", Word),
            AUDIENCE,
            optional("allow", Map(&Word)),
        ]]),
    ),
    optional(
        "githubOIDC",
        Object(&[&[
            optional("issuer", Word),
            AUDIENCE,
            optional(
                "allow",
                Object(&[&[
                    optional("repository", Word),
                    optional("repositoryOwner", Word),
                    optional("ref", Word),
                    optional("workflow", Word),
                    optional("environment", Word),
                    optional("jobWorkflowRef", Word),
                ]]),
            ),
        ]]),
    ),
    optional(
        "gitlabOIDC",
        Object(&[&[
            optional("issuer", Word),
            AUDIENCE,
            optional(
                "allow",
                Object(&[&[
                    optional("namespacePath", Word),
                    optional("refProtected", Word),
                    optional("environment", Word),
                ]]),
            ),
        ]]),
    ),
    optional(
        "vaultOIDC",
        Object(&[&[
            required("url", Word),
            optional("namespace", Word),
            AUDIENCE,
            optional(
                "allow",
                Object(&[&[
                    optional("entityName", Word),
                    optional("entityID", Word),
                    optional("namespace", Word),
                    optional("allow", Map(&Word)),
                ]]),
            ),
        ]]),
    ),
]]);

pub(super) const GATEWAY: Shape = Object(&[&[
    optional("enabled", Flag),
    optional("endpoint", Word),
    optional("standalone", Flag),
    optional(
        "api",
        Object(&[&[
            optional("enabled", Flag),
            optional(
                "auth",
                Object(&[&[optional("tokens", List(&TOKEN)), INCLUDE]]),
            ),
        ]]),
    ),
    optional(
        "webhooks",
        Object(&[&[
            optional(
                "generic",
                List(&Object(&[&[
                    required("name", Word),
                    optional("enabled", Flag),
                    required("path", Word),
                    required("secretRef", SECRET_REF),
                ]])),
            ),
            optional("github", INTAKE),
            optional("gitlab", INTAKE),
            optional("slack", INTAKE),
        ]]),
    ),
    REMOTE_CLUSTERS,
]]);

const VERBS: Shape = List(&Choice(&["get", "list", "create", "update", "delete", "*"]));
const GRANT: Shape = Object(&[&[
    optional("namespaces", WORDS),
    optional(
        "permissions",
        Either(&[
            VERBS,
            Object(&[&[
                optional("global", VERBS),
                optional("schema", List(&Choice(&["get", "list"]))),
                optional("resources", VERBS),
            ]]),
        ]),
    ),
]]);

/// What `serve` sets for all targets, and a target may set for itself.
const SURFACE: &[Field] = &[
    optional("enabled", Flag),
    optional(
        "modes",
        Object(&[&[optional("target", Flag), optional("cr", Flag)]]),
    ),
    optional(
        "apply",
        Object(&[&[optional(
            "overrides",
            Object(&[&[
                optional("keepPreviousSurface", Flag),
                optional("resourceConflict", Flag),
                optional("targetConflict", Flag),
            ]]),
        )]]),
    ),
    optional("tokens", Map(&GRANT)),
    optional(
        "config",
        Object(&[&[optional(
            "response",
            Object(&[&[
                optional("payload", Map(&Text)),
                optional("exclude", List(&Text)),
                optional("default", Flag),
                optional(
                    "poll",
                    Object(&[&[optional("url", Text), optional("field", Text)]]),
                ),
            ]]),
        )]]),
    ),
    REMOTE_CLUSTERS,
    INCLUDE,
];

const FIELD: &[Field] = &[
    optional("required", Flag),
    optional(
        "type",
        Choice(&["string", "integer", "number", "boolean", "enum"]),
    ),
    optional("enum", WORDS),
    optional("override", Any),
    optional("order", Count(0, 1_000_000)),
    optional("label", Word),
    optional("hint", Word),
    optional("placeholder", Word),
    optional("category", Word),
    optional("disabled", Word),
];
const SPEC_FIELD: Shape = Object(&[
    FIELD,
    CONDITIONS,
    &[
        optional("path", Word),
        optional("value", Text),
        optional("values", Map(&Text)),
    ],
]);
const METADATA_FIELD: Shape = Object(&[
    FIELD,
    CONDITIONS,
    &[optional("value", Text), optional("default", Any)],
]);

const TARGET: Shape = Object(&[
    SURFACE,
    &[
        optional("primary", Flag),
        optional("operatorBox", OPERATOR_BOX),
        optional("fieldSelector", Map(&Word)),
    ],
]);

pub(super) const SERVE: Shape = Object(&[
    SURFACE,
    &[
        optional("target", Either(&[Word, Map(&TARGET)])),
        optional("name", Text),
        optional("namespace", Text),
        optional("fields", Map(&SPEC_FIELD)),
        optional("labels", Map(&METADATA_FIELD)),
        optional("annotations", Map(&METADATA_FIELD)),
        optional("title", Word),
        DESCRIPTION,
        optional("category", Word),
        optional("ignore", WORDS),
        optional("matchFields", Ignored("it has none in Orkestra either")),
    ],
]);
