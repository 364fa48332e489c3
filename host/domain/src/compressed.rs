//! An object's JSON as caches keep it. Most of its text is the same in every object, and takes no room here.

use std::fmt;

use lz4_flex::block::{compress_prepend_size_with_dict, decompress_size_prepended_with_dict};

/// Text that many objects have, in the order that the API server writes it. Nothing outside the process depends on it.
const DICTIONARY: &str = concat!(
    r#"{"kind":"Deployment","apiVersion":"apps/v1","metadata":{"name":"","namespace":"default","uid":"","#,
    r#""resourceVersion":"","generation":1,"creationTimestamp":"20","labels":{"konsort.dev/katalog":"","#,
    r#""konsort.dev/slot":"","orkestra-owner":"","orkestra.orkspace.io/managed":"true"},"annotations":{"#,
    r#""konsort.dev/applied":"","konsort.dev/id":"apps/Deployment/","konsort.dev/owner":""},"#,
    r#""ownerReferences":[{"apiVersion":"/v1","kind":"","controller":true,"blockOwnerDeletion":true}]},"#,
    r#""spec":{"replicas":1,"selector":{"matchLabels":{"konsort.dev/instance":"","konsort.dev/workload":""}},"#,
    r#""template":{"metadata":{"labels":{"konsort.dev/long-running":"true"}},"spec":{"containers":[{"name":"","#,
    r#""image":"","ports":[{"containerPort":8080,"protocol":"TCP"}],"valueFrom":{"secretKeyRef":{"resources":{},"#,
    r#""terminationMessagePath":"/dev/termination-log","terminationMessagePolicy":"File","#,
    r#""imagePullPolicy":"IfNotPresent"}],"restartPolicy":"Always","terminationGracePeriodSeconds":30,"#,
    r#""dnsPolicy":"ClusterFirst","securityContext":{},"schedulerName":"default-scheduler"}},"#,
    r#""strategy":{"type":"RollingUpdate","rollingUpdate":{"maxUnavailable":"25%","maxSurge":"25%"}},"#,
    r#""revisionHistoryLimit":10,"progressDeadlineSeconds":600},"status":{"observedGeneration":1,"#,
    r#""updatedReplicas":1,"readyReplicas":1,"availableReplicas":1,"lastUpdateTime":"#,
    r#"{"kind":"ConfigMap","apiVersion":"v1","kind":"Service","targetPort":"clusterIP":"10.","clusterIPs":["#,
    r#""],"type":"ClusterIP","sessionAffinity":"None","ipFamilies":["IPv4"],"ipFamilyPolicy":"SingleStack","#,
    r#""internalTrafficPolicy":"Cluster"},"status":{"loadBalancer":{}}}"#,
    // A CR's keys are sorted.
    r#"{"apiVersion":"/v1alpha1","kind":"","metadata":{"creationTimestamp":"20Z","generation":1,"name":"","#,
    r#""namespace":"","resourceVersion":"","uid":""},"spec":{"image":"","replicas":1},"#,
    r#""status":{"conditions":[{"lastTransitionTime":"20Z","message":"","reason":"ReconcileSucceeded","#,
    r#""status":"True","type":"Ready"},{"lastTransitionTime":"20Z","message":"Deployment/: 0 of 1 available","#,
    r#""reason":"Waiting","status":"False","type":"ChildrenReady"},{"lastTransitionTime":"20"#,
    r#" available","reason":"ChildrenNotReady","status":"True","type":"Reconciling"}],"observedGeneration":1,""#,
);

pub(crate) struct Compressed(Box<[u8]>);

impl Compressed {
    pub fn new(json: &str) -> Self {
        let bytes = compress_prepend_size_with_dict(json.as_bytes(), DICTIONARY.as_bytes());
        // Copied, since an allocator may shrink a buffer by keeping all of it.
        Self(bytes.as_slice().into())
    }

    pub fn text(&self) -> String {
        // Neither step can fail on what `new` has made.
        let bytes = decompress_size_prepended_with_dict(&self.0, DICTIONARY.as_bytes());
        String::from_utf8(bytes.unwrap_or_default()).unwrap_or_default()
    }
}

/// It may be a Secret's.
impl fmt::Debug for Compressed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes", self.0.len())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_comes_back_whole_and_common_text_takes_little_room() {
        let large = (0..300_000).map(|n| format!("é{n}")).collect::<String>();
        for text in ["", "{}", DICTIONARY, &large] {
            assert_eq!(Compressed::new(text).text(), text);
        }
        assert!(Compressed::new(DICTIONARY).0.len() < DICTIONARY.len() / 10);
    }
}
