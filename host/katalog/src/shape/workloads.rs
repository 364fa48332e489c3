//! The grammar of pods, and of the blocks that run them.

use super::{
    common::{CONDITIONS, LABELS, TEXTS, WORDS},
    grammar::{Field, Shape, Shape::*, optional, required},
};
use crate::{
    model::ProfileClass,
    node::{Data, Node},
};

pub(super) const PROTOCOL: Field = optional("protocol", OneOf(&["TCP", "UDP", "SCTP"]));
pub(super) const ACCESS_MODES: Field = optional("accessModes", TEXTS);

const KEY_REF: Shape = Object(&[&[
    required("name", Text),
    required("key", Text),
    optional("optional", Bool),
]]);
const VARIABLE: &[Field] = &[
    optional("value", Text),
    optional(
        "valueFrom",
        Object(&[&[
            optional("secretKeyRef", KEY_REF),
            optional("configMapKeyRef", KEY_REF),
            optional("fieldRef", Object(&[&[required("fieldPath", Text)]])),
            optional(
                "resourceFieldRef",
                Object(&[&[required("resource", Text), optional("divisor", Text)]]),
            ),
        ]]),
    ),
];

/// A list as in Kubernetes, or a map from names to values or to `{value}`, or a template that gives a map.
const ENV: Shape = Upgraded {
    current: &Either(&[
        List(&Object(&[&[required("name", Text)], VARIABLE])),
        Map(&Text),
    ]),
    old: &Map(&Either(&[Text, Object(&[VARIABLE])])),
    upgrade: |map| {
        let variables = map.pairs().iter().map(|pair| {
            let mut variable = match pair.value.data {
                Data::Map(_) => pair.value.clone(),
                _ => Node::map(pair.key_span, [("value".into(), pair.value.clone())]),
            };
            variable.insert("name", Node::string(pair.key_span, &pair.key));
            variable
        });
        Node {
            span: map.span,
            data: Data::List(variables.collect()),
        }
    },
};

/// A list, or a template that gives a list of names.
const ENV_SOURCES: Shape = Either(&[List(&ENV_SOURCE), TEXTS]);
const ENV_SOURCE: Shape = Upgraded {
    current: &Object(&[&[
        required("name", Text),
        optional("prefix", Text),
        optional("suffix", Text),
        optional("keys", TEXTS),
        optional("optional", Bool),
    ]]),
    old: &Text,
    upgrade: |name| Node::map(name.span, [("name".into(), name)]),
};

pub(super) const COMPUTE: &[Field] = &[
    optional("requests", Map(&Text)),
    optional("limits", Map(&Text)),
];

pub(super) const PROBE_TIMING: &[Field] = &[
    optional("initialDelaySeconds", Int),
    optional("periodSeconds", Int),
    optional("failureThreshold", Int),
    optional("successThreshold", Int),
    optional("timeoutSeconds", Int),
];

const PROBE: Shape = Object(&[
    &[
        optional("type", OneOf(&["http", "tcp", "exec"])),
        optional("path", Text),
        optional("port", IntOrText),
        optional("command", TEXTS),
        optional("profile", Profile(ProfileClass::Probes)),
    ],
    PROBE_TIMING,
]);

const IDENTITY: &[Field] = &[
    optional("runAsNonRoot", Bool),
    optional("runAsUser", Int),
    optional("runAsGroup", Int),
];
const SECCOMP: Field = optional(
    "seccompProfile",
    Object(&[&[required("type", Text), optional("localhostProfile", Text)]]),
);

pub(super) const CONTAINER_SECURITY: [&[Field]; 2] = [
    IDENTITY,
    &[
        optional("allowPrivilegeEscalation", Bool),
        optional("privileged", Bool),
        optional("readOnlyRootFilesystem", Bool),
        optional(
            "capabilities",
            Object(&[&[optional("add", TEXTS), optional("drop", TEXTS)]]),
        ),
        SECCOMP,
    ],
];
pub(super) const POD_SECURITY: [&[Field]; 2] = [
    IDENTITY,
    &[
        optional("fsGroup", Int),
        optional("supplementalGroups", List(&Int)),
        SECCOMP,
    ],
];

const VOLUME: Shape = Object(&[&[
    required("name", Text),
    optional(
        "configMap",
        Object(&[&[required("name", Text), optional("optional", Bool)]]),
    ),
    optional(
        "secret",
        Object(&[&[
            optional("name", Text),
            optional("secretName", Text),
            optional("optional", Bool),
        ]]),
    ),
    optional(
        "emptyDir",
        Object(&[&[optional("medium", Text), optional("sizeLimit", Text)]]),
    ),
    optional(
        "persistentVolumeClaim",
        Object(&[&[required("claimName", Text), optional("readOnly", Bool)]]),
    ),
    optional(
        "hostPath",
        Object(&[&[required("path", Text), optional("type", Text)]]),
    ),
]]);

pub(super) const CONTAINER: &[Field] = &[
    required("image", Text),
    optional("tag", Text),
    optional(
        "imagePullPolicy",
        OneOf(&["Always", "IfNotPresent", "Never"]),
    ),
    optional("command", TEXTS),
    optional("args", TEXTS),
    optional("workingDirectory", Text),
    optional("port", Int),
    PROTOCOL,
    optional(
        "ports",
        List(&Object(&[&[
            optional("name", Text),
            optional("port", Int),
            optional("containerPort", Int),
            PROTOCOL,
        ]])),
    ),
    optional("env", ENV),
    optional(
        "envFrom",
        Object(&[&[
            optional("secretRef", ENV_SOURCES),
            optional("configMapRef", ENV_SOURCES),
        ]]),
    ),
    optional(
        "resources",
        Object(&[
            COMPUTE,
            &[optional("profile", Profile(ProfileClass::Resources))],
        ]),
    ),
    optional(
        "probes",
        Object(&[&[
            optional("startup", PROBE),
            optional("liveness", PROBE),
            optional("readiness", PROBE),
        ]]),
    ),
    optional(
        "volumeMounts",
        List(&Object(&[&[
            required("name", Text),
            required("mountPath", Text),
            optional("subPath", Text),
            optional("readOnly", Bool),
        ]])),
    ),
    optional(
        "securityContext",
        Object(&[
            CONTAINER_SECURITY[0],
            CONTAINER_SECURITY[1],
            &[optional(
                "profile",
                Profile(ProfileClass::ContainerSecurity),
            )],
        ]),
    ),
];

/// A further container. It may use only the typed resources that its item names in plain text.
const CONTAINERS: Shape = List(&Object(&[
    &[required("name", Text), optional("uses", TEXTS)],
    CONTAINER,
]));

const TOLERATION: Shape = Object(&[&[
    optional("key", Text),
    optional("operator", OneOf(&["Equal", "Exists"])),
    optional("value", Text),
    optional(
        "effect",
        OneOf(&["NoSchedule", "PreferNoSchedule", "NoExecute"]),
    ),
    optional("tolerationSeconds", Int),
]]);

const NODE_POLICY: Shape = OneOf(&["Honor", "Ignore"]);
const SPREAD: Shape = Object(&[&[
    required("topologyKey", Text),
    optional("maxSkew", Int),
    optional("minDomains", Int),
    optional(
        "whenUnsatisfiable",
        OneOf(&["DoNotSchedule", "ScheduleAnyway"]),
    ),
    optional(
        "labelSelector",
        Object(&[&[
            optional("matchLabels", Map(&Text)),
            optional("matchExpressions", List(&Any)),
        ]]),
    ),
    optional("matchLabelKeys", TEXTS),
    optional("nodeAffinityPolicy", NODE_POLICY),
    optional("nodeTaintsPolicy", NODE_POLICY),
]]);

pub(super) const POD: &[Field] = &[
    optional("uses", WORDS),
    optional("volumes", List(&VOLUME)),
    optional("serviceAccountName", Text),
    optional("nodeSelector", LABELS),
    optional("imagePullSecrets", TEXTS),
    optional(
        "podSecurity",
        Object(&[
            POD_SECURITY[0],
            POD_SECURITY[1],
            &[optional("profile", Profile(ProfileClass::PodSecurity))],
        ]),
    ),
    optional("sidecars", CONTAINERS),
    optional("initContainers", CONTAINERS),
    optional("podAnnotations", LABELS),
    optional("tolerations", List(&TOLERATION)),
    optional(
        "affinity",
        Object(&[&[
            optional("nodeAffinity", Map(&Any)),
            optional("podAffinity", Map(&Any)),
            optional("podAntiAffinity", Map(&Any)),
        ]]),
    ),
    optional("topologySpreadConstraints", List(&SPREAD)),
    optional(
        "restartOn",
        Either(&[
            TEXTS,
            Object(&[&[optional("configMaps", TEXTS), optional("secrets", TEXTS)]]),
        ]),
    ),
];

const COUNT: Shape = Count(0, 1_000_000);
const SCALE_WHEN: &[Field] = &[
    optional("conditions", Object(&[CONDITIONS])),
    optional("target", COUNT),
];

pub(super) const REPLICATED: &[Field] = &[
    optional("replicas", Int),
    optional(
        "autoscale",
        Object(&[&[
            optional("min", COUNT),
            required("max", COUNT),
            optional("cooldown", Duration),
            optional(
                "scaleUp",
                Object(&[SCALE_WHEN, &[optional("increment", COUNT)]]),
            ),
            optional(
                "scaleDown",
                Object(&[SCALE_WHEN, &[optional("decrement", COUNT)]]),
            ),
        ]]),
    ),
];

pub(super) const SURGE: &[Field] = &[
    optional("maxSurge", IntOrText),
    optional("maxUnavailable", IntOrText),
];
pub(super) const ROLLING: &[Field] = &[optional(
    "rollingUpdate",
    Object(&[
        SURGE,
        &[optional("profile", Profile(ProfileClass::RollingUpdate))],
    ]),
)];

pub(super) const STATEFUL: &[Field] = &[
    optional("serviceName", Text),
    optional(
        "volumeClaimTemplates",
        List(&Object(&[&[
            optional("name", Text),
            required("storageSize", Text),
            optional("storageClass", Text),
            ACCESS_MODES,
            optional("mountPath", Text),
        ]])),
    ),
];

pub(super) const JOB: &[Field] = &[
    optional("backoffLimit", Int),
    optional("restartPolicy", OneOf(&["OnFailure", "Never"])),
];

pub(super) const CRON: &[Field] = &[
    required("schedule", Text),
    optional("suspend", Bool),
    optional("concurrencyPolicy", OneOf(&["Allow", "Forbid", "Replace"])),
    optional("startingDeadlineSeconds", Int),
    optional("successfulJobsHistoryLimit", Int),
    optional("failedJobsHistoryLimit", Int),
];
