//! Named presets.

use std::collections::BTreeMap;

use serde_json::{Value, json};

/// What a profile is a preset of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs, reason = "the names are the Katalog's own")]
pub enum ProfileClass {
    Resources,
    Probes,
    RollingUpdate,
    Pdb,
    ContainerSecurity,
    PodSecurity,
    NetworkPolicies,
    ResourceQuotas,
    LimitRanges,
    Hpa,
    Reconciler,
}

impl ProfileClass {
    /// Each class's keys under `profiles`.
    pub(crate) const KEYS: &[(&str, Self)] = &[
        ("resources", Self::Resources),
        ("probes", Self::Probes),
        ("rollingUpdate", Self::RollingUpdate),
        ("pdb", Self::Pdb),
        ("containerSecurity", Self::ContainerSecurity),
        ("securityContext", Self::ContainerSecurity),
        ("podSecurity", Self::PodSecurity),
        ("networkPolicies", Self::NetworkPolicies),
        ("resourceQuotas", Self::ResourceQuotas),
        ("limitRanges", Self::LimitRanges),
        ("hpa", Self::Hpa),
        ("reconciler", Self::Reconciler),
    ];
}

/// The built-in profiles and a Katalog's own. Each holds the keys that it stands for.
#[derive(Debug)]
pub struct Profiles(BTreeMap<(ProfileClass, String), Value>);

impl Profiles {
    /// A profile by its name, in any case.
    pub fn get(&self, class: ProfileClass, name: &str) -> Option<&Value> {
        self.0.get(&(class, name.to_lowercase()))
    }

    /// Says that there is no such profile, and which there are.
    pub fn explain_unknown(&self, class: ProfileClass, name: &str) -> String {
        let known: Vec<_> = self
            .0
            .keys()
            .filter(|(of, _)| *of == class)
            .map(|(_, name)| name.as_str())
            .collect();
        let known = if known.is_empty() {
            "none is declared".into()
        } else {
            format!("there are {}", known.join(", "))
        };

        format!("unknown profile `{name}`: {known}")
    }

    pub(crate) fn insert(&mut self, class: ProfileClass, name: &str, profile: Value) {
        self.0.insert((class, name.to_lowercase()), profile);
    }
}

impl Default for Profiles {
    fn default() -> Self {
        use ProfileClass::*;
        let compute = |[cpu, memory, max_cpu, max_memory]: [&str; 4]| {
            json!({
                "requests": {"cpu": cpu, "memory": memory},
                "limits": {"cpu": max_cpu, "memory": max_memory},
            })
        };

        let probe = |delay: u32, period: u32, failures: u32, timeout: u32| {
            json!({
                "initialDelaySeconds": delay, "periodSeconds": period, "failureThreshold": failures,
                "successThreshold": 1, "timeoutSeconds": timeout,
            })
        };

        let quota = |pods: u32, cpu: u32, memory: u32| {
            let half_cpu = (cpu / 2).to_string();
            let half_memory = format!("{}Gi", memory / 2);
            json!({"hard": {
                "pods": pods.to_string(), "cpu": cpu.to_string(), "memory": format!("{memory}Gi"),
                "limits.cpu": cpu.to_string(), "limits.memory": format!("{memory}Gi"),
                "requests.cpu": half_cpu, "requests.memory": half_memory,
            }})
        };

        let hpa = |cpu: u32, window: u32| {
            json!({
                "targetCPUUtilizationPercentage": cpu,
                "behavior": {"scaleDown": {"stabilizationWindowSeconds": window}},
            })
        };

        let pool = |workers: u32, resync: &str, depth: u32| {
            json!({
                "workers": workers,
                "resync": resync,
                "queue": {"maxDepth": depth},
            })
        };

        let dns =
            json!([{"ports": [{"protocol": "UDP", "port": 53}, {"protocol": "TCP", "port": 53}]}]);
        let restricted = json!({
            "allowPrivilegeEscalation": false,
            "runAsNonRoot": true,
            "capabilities": {"drop": ["ALL"]},
        });

        let mut hardened = restricted.clone();
        hardened["readOnlyRootFilesystem"] = true.into();
        let all = [
            (Resources, "tiny", compute(["25m", "64Mi", "100m", "128Mi"])),
            (
                Resources,
                "small",
                compute(["100m", "128Mi", "500m", "512Mi"]),
            ),
            (Resources, "medium", compute(["250m", "256Mi", "1", "1Gi"])),
            (Resources, "large", compute(["500m", "512Mi", "2", "2Gi"])),
            (Resources, "burst", compute(["200m", "256Mi", "2", "2Gi"])),
            (
                Resources,
                "steady",
                compute(["300m", "256Mi", "600m", "512Mi"]),
            ),
            (
                Resources,
                "compute-heavy",
                compute(["1", "512Mi", "2", "1Gi"]),
            ),
            (
                Resources,
                "memory-heavy",
                compute(["250m", "1Gi", "500m", "2Gi"]),
            ),
            (Probes, "fast", probe(5, 10, 2, 5)),
            (Probes, "standard", probe(15, 20, 3, 10)),
            (Probes, "patient", probe(30, 30, 5, 10)),
            (Probes, "slow-start", probe(0, 10, 30, 10)),
            (
                RollingUpdate,
                "safe",
                json!({"maxSurge": 1, "maxUnavailable": 0}),
            ),
            (
                RollingUpdate,
                "fast",
                json!({"maxSurge": "25%", "maxUnavailable": "25%"}),
            ),
            (
                RollingUpdate,
                "blue-green",
                json!({"maxSurge": "100%", "maxUnavailable": 0}),
            ),
            (Pdb, "zero-downtime", json!({"minAvailable": "100%"})),
            (Pdb, "rolling", json!({"maxUnavailable": 1})),
            (Pdb, "relaxed", json!({"maxUnavailable": "25%"})),
            (
                ContainerSecurity,
                "baseline",
                json!({"allowPrivilegeEscalation": false, "capabilities": {"drop": ["NET_RAW"]}}),
            ),
            (ContainerSecurity, "restricted", restricted),
            (ContainerSecurity, "hardened", hardened),
            (PodSecurity, "baseline", json!({"runAsNonRoot": false})),
            (
                PodSecurity,
                "restricted",
                json!({"runAsNonRoot": true, "runAsUser": 1000}),
            ),
            (
                PodSecurity,
                "hardened",
                json!({"runAsNonRoot": true, "runAsUser": 65534, "runAsGroup": 65534, "fsGroup": 65534}),
            ),
            (
                NetworkPolicies,
                "deny-all",
                json!({"policyTypes": ["Ingress", "Egress"]}),
            ),
            (
                NetworkPolicies,
                "deny-all-ingress",
                json!({"policyTypes": ["Ingress"]}),
            ),
            (
                NetworkPolicies,
                "deny-all-egress",
                json!({"policyTypes": ["Egress"]}),
            ),
            (
                NetworkPolicies,
                "allow-same-namespace",
                json!({"ingress": [{"from": [{"podSelector": {}}]}]}),
            ),
            (NetworkPolicies, "allow-dns-egress", json!({"egress": dns})),
            (ResourceQuotas, "small", quota(10, 2, 4)),
            (ResourceQuotas, "medium", quota(20, 4, 8)),
            (ResourceQuotas, "large", quota(50, 8, 16)),
            (ResourceQuotas, "xlarge", quota(100, 16, 32)),
            (Hpa, "web", hpa(70, 300)),
            (Hpa, "api", hpa(60, 600)),
            (Hpa, "latency-sensitive", hpa(50, 900)),
            (Hpa, "batch", hpa(80, 120)),
            (Hpa, "cost-optimized", hpa(80, 60)),
            (Reconciler, "high-throughput", pool(10, "5m", 1000)),
            (Reconciler, "conservative", pool(2, "1m", 100)),
            (Reconciler, "development", pool(1, "30s", 50)),
        ];
        Self(
            all.into_iter()
                .map(|(class, name, profile)| ((class, name.into()), profile))
                .collect(),
        )
    }
}
