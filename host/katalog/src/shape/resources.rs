//! The grammar of resource blocks.

use super::{
    common::{CONDITION, CONDITIONS, FOR_EACH, LABELS, TEXTS, WORDS},
    grammar::{Field, Shape, Shape::*, optional, required},
    workloads::{ACCESS_MODES, CONTAINER, CRON, JOB, POD, PROTOCOL, REPLICATED, ROLLING, STATEFUL},
};
use crate::model::ProfileClass;

/// Keys that say whether and how often an entry is planned, rather than what it holds.
const CONTROL: &[Field] = &[
    optional("reconcile", Flag),
    optional("retain", Flag),
    optional("forceConflict", Flag),
    optional("sleep", Duration),
    FOR_EACH,
    optional("id", Word),
    optional("after", WORDS),
    optional("patch", Map(&Any)),
    optional("readyWhen", List(&CONDITION)),
];
const METADATA: &[Field] = &[optional("labels", LABELS), optional("annotations", LABELS)];
const NAME: Field = optional("name", Text);
const NAMESPACE: Field = optional("namespace", Text);
const NAMED: &[Field] = &[NAME, NAMESPACE];
const COPIED: &[Field] = &[
    optional("fromNamespace", Text),
    optional("toNamespaces", TEXTS),
];

macro_rules! block {
    ($key:literal, $($fields:expr),+) => {
        optional($key, List(&Item(&Object(&[$($fields,)+ METADATA, CONTROL, CONDITIONS]))))
    };
}

const SECRET: &[Field] = &[
    optional("data", Map(&Text)),
    optional("type", Text),
    optional("fromSecret", Text),
    optional("once", Flag),
    optional("rotateAfter", Text),
    optional(
        "tls",
        Object(&[&[
            optional("commonName", Text),
            optional("dnsNames", TEXTS),
            optional("validFor", Text),
            optional("organization", Text),
        ]]),
    ),
];

const SERVICE_PORT: &[Field] = &[
    optional("targetPort", IntOrText),
    optional("nodePort", Int),
    PROTOCOL,
];
const SERVICE: &[Field] = &[
    optional("port", Int),
    optional(
        "ports",
        List(&Object(&[&[NAME, required("port", Int)], SERVICE_PORT])),
    ),
    optional("type", OneOf(&["ClusterIP", "NodePort", "LoadBalancer"])),
    optional("headless", Bool),
    optional("selector", LABELS),
];

const INGRESS: &[Field] = &[
    optional("host", Text),
    optional("path", Text),
    optional(
        "pathType",
        OneOf(&["Prefix", "Exact", "ImplementationSpecific"]),
    ),
    required("serviceName", Text),
    required("servicePort", IntOrText),
    optional("className", Text),
    optional(
        "tls",
        Object(&[&[
            optional("create", Bool),
            optional("secretName", Text),
            optional("hosts", TEXTS),
            optional("validFor", Text),
        ]]),
    ),
];

const SCALING_RULES: Shape = Object(&[&[
    optional("stabilizationWindowSeconds", Int),
    optional("selectPolicy", OneOf(&["Max", "Min", "Disabled"])),
    optional(
        "policies",
        List(&Object(&[&[
            required("type", OneOf(&["Pods", "Percent"])),
            required("value", Int),
            required("periodSeconds", Int),
        ]])),
    ),
]]);
pub(super) const SCALING: &[Field] = &[
    optional("scaleUp", SCALING_RULES),
    optional("scaleDown", SCALING_RULES),
];
pub(super) const CPU_TARGET: Field = optional("targetCPUUtilizationPercentage", Int);
const HPA: &[Field] = &[
    optional(
        "scaleTargetRef",
        Object(&[&[optional("apiVersion", Text), optional("kind", Text), NAME]]),
    ),
    optional("minReplicas", Int),
    optional("maxReplicas", Int),
    CPU_TARGET,
    optional(
        "behavior",
        Object(&[SCALING, &[optional("profile", Profile(ProfileClass::Hpa))]]),
    ),
];

pub(super) const BUDGET: &[Field] = &[
    optional("minAvailable", IntOrText),
    optional("maxUnavailable", IntOrText),
];
const PDB: &[Field] = &[
    optional("selector", LABELS),
    optional(
        "behavior",
        Object(&[&[optional("profile", Profile(ProfileClass::Pdb))]]),
    ),
];

const RULES: Field = optional(
    "rules",
    List(&Object(&[&[
        optional("apiGroups", TEXTS),
        optional("resources", TEXTS),
        required("verbs", TEXTS),
        optional("resourceNames", TEXTS),
        optional("nonResourceURLs", TEXTS),
    ]])),
);
const BINDING: &[Field] = &[
    required(
        "roleRef",
        Object(&[&[
            required("name", Text),
            optional("kind", OneOf(&["Role", "ClusterRole"])),
            optional("apiGroup", Text),
        ]]),
    ),
    optional(
        "subjects",
        List(&Object(&[&[
            optional("kind", OneOf(&["ServiceAccount", "User", "Group"])),
            required("name", Text),
            NAMESPACE,
            optional("apiGroup", Text),
        ]])),
    ),
];

const PEERS: Shape = List(&Object(&[&[
    optional("podSelector", LABELS),
    optional("namespaceSelector", LABELS),
    optional(
        "ipBlock",
        Object(&[&[required("cidr", Text), optional("except", TEXTS)]]),
    ),
]]));
const POLICY_PORTS: Field = optional(
    "ports",
    List(&Object(&[&[
        PROTOCOL,
        optional("port", IntOrText),
        optional("endPort", Int),
    ]])),
);
pub(super) const NETWORK_POLICY: &[Field] = &[
    optional("podSelector", LABELS),
    optional(
        "ingress",
        List(&Object(&[&[optional("from", PEERS), POLICY_PORTS]])),
    ),
    optional(
        "egress",
        List(&Object(&[&[optional("to", PEERS), POLICY_PORTS]])),
    ),
    optional("policyTypes", List(&OneOf(&["Ingress", "Egress"]))),
];

pub(super) const QUOTA: &[Field] = &[optional("hard", Map(&Text))];
pub(super) const LIMITS: &[Field] = &[optional(
    "limits",
    List(&Object(&[&[
        required("type", Text),
        optional("min", Map(&Text)),
        optional("max", Map(&Text)),
        optional("default", Map(&Text)),
        optional("defaultRequest", Map(&Text)),
        optional("maxLimitRequestRatio", Map(&Text)),
    ]])),
)];

const STORAGE: &[Field] = &[
    required("name", Text),
    optional("storageClassName", Text),
    ACCESS_MODES,
];
const CLAIM: &[Field] = &[
    NAMESPACE,
    required("storage", Text),
    optional("volumeMode", OneOf(&["Filesystem", "Block"])),
    optional("volumeName", Text),
];
const VOLUME: &[Field] = &[
    required("capacity", Text),
    optional("reclaimPolicy", OneOf(&["Retain", "Delete", "Recycle"])),
    optional("hostPath", Text),
    optional("csiDriver", Text),
    optional("csiVolumeHandle", Text),
];

const CUSTOM: &[Field] = &[
    required("apiVersion", Text),
    required("kind", Text),
    required(
        "metadata",
        Object(&[
            &[
                required("name", Text),
                NAMESPACE,
                optional("namespaced", Flag),
            ],
            METADATA,
        ]),
    ),
    optional("spec", Any),
    optional("status", Any),
    optional("hasStatus", Flag),
];

const UNBUILT: Shape =
    Unsupported("Orkestra makes nothing of this block either; write the object under `custom`");

pub(crate) const BLOCKS: &[Field] = &[
    block!("namespaces", &[NAME, optional("finalizers", TEXTS)]),
    block!("secrets", NAMED, SECRET, COPIED),
    block!(
        "configMaps",
        NAMED,
        &[
            optional("data", Map(&Text)),
            optional("fromConfigMap", Text)
        ],
        COPIED
    ),
    block!(
        "networkPolicies",
        NAMED,
        NETWORK_POLICY,
        &[
            optional("profile", Profile(ProfileClass::NetworkPolicies)),
            optional("fromNetworkPolicy", Text)
        ],
        COPIED
    ),
    block!(
        "resourceQuotas",
        NAMED,
        QUOTA,
        &[
            optional("profile", Profile(ProfileClass::ResourceQuotas)),
            optional("fromResourceQuota", Text)
        ],
        COPIED
    ),
    block!(
        "limitRanges",
        NAMED,
        LIMITS,
        &[
            optional("profile", Profile(ProfileClass::LimitRanges)),
            optional("fromLimitRange", Text)
        ],
        COPIED
    ),
    block!("clusterRoles", &[NAME, RULES]),
    block!("clusterRoleBindings", &[NAME], BINDING),
    block!("serviceAccounts", NAMED),
    block!("roles", NAMED, &[RULES]),
    block!("roleBindings", NAMED, BINDING),
    optional(
        "custom",
        List(&Item(&Object(&[CUSTOM, CONTROL, CONDITIONS]))),
    ),
    block!("replicaSets", NAMED, CONTAINER, POD, REPLICATED),
    block!("deployments", NAMED, CONTAINER, POD, REPLICATED, ROLLING),
    block!("services", NAMED, SERVICE, SERVICE_PORT),
    block!(
        "jobs",
        NAMED,
        CONTAINER,
        POD,
        JOB,
        &[optional("rerun", Choice(&["never", "onChange"]))]
    ),
    block!("cronJobs", NAMED, CONTAINER, POD, JOB, CRON),
    block!(
        "statefulSets",
        NAMED,
        CONTAINER,
        POD,
        REPLICATED,
        ROLLING,
        STATEFUL
    ),
    block!("persistentVolumes", STORAGE, VOLUME),
    block!("persistentVolumeClaims", STORAGE, CLAIM),
    block!("ingresses", NAMED, INGRESS),
    block!("hpa", NAMED, HPA),
    block!("pdb", NAMED, BUDGET, PDB),
    block!("pods", NAMED, CONTAINER, POD),
    block!("daemonSets", NAMED, CONTAINER, POD, ROLLING),
    optional("serviceMonitors", UNBUILT),
    optional("storageClasses", UNBUILT),
    optional("priorityClasses", UNBUILT),
    super::calls::EXTERNAL,
];
