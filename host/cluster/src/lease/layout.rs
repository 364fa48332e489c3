//! How the CRs are divided, as the leader's Lease says it.
//!
//! The Leases of two different counts do not exclude each other. So a replica works on its shards only while it
//! keeps reading its own count here, and a leader that has another count first lets that permission run out.

use k8s_openapi::api::coordination::v1::Lease;
use konsort_domain::{ShardCount, marks};
use kube::ResourceExt;

use super::client::holder;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Layout {
    /// The leader has every CR.
    #[default]
    Whole,
    Sharded(ShardCount),
    /// Nobody may write.
    Changing,
}

impl Layout {
    pub fn of(lease: &Lease) -> Self {
        let Some(annotation) = lease.annotations().get(marks::SHARDS) else {
            return Self::Whole;
        };
        let Some((count, author)) = annotation.split_once(' ') else {
            return Self::Changing;
        };
        // A release that knows no shards takes the Lease, and leaves the annotation as it is.
        let holder = lease.spec.as_ref().and_then(holder);
        match count.parse() {
            Ok(count) if holder.is_none_or(|holder| holder == author) => Self::Sharded(count),
            _ => Self::Changing,
        }
    }

    pub fn annotation(self, author: &str) -> Option<String> {
        match self {
            Self::Whole => None,
            Self::Sharded(count) => Some(format!("{} {author}", count.get())),
            Self::Changing => Some("changing".into()),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(annotation: Option<String>, holder: Option<&str>) -> Layout {
        let annotations = annotation.map(|text| json!({marks::SHARDS: text}));
        let lease =
            json!({"metadata": {"annotations": annotations}, "spec": {"holderIdentity": holder}});
        Layout::of(&serde_json::from_value(lease).unwrap())
    }

    #[test]
    fn a_count_holds_only_while_its_author_or_nobody_has_the_lease() {
        let three = Layout::Sharded("3".parse().unwrap());
        for layout in [Layout::Whole, three, Layout::Changing] {
            assert_eq!(read(layout.annotation("a b"), Some("a b")), layout);
            assert_eq!(read(layout.annotation("a b"), None), layout);
        }
        assert_eq!(read(three.annotation("a"), Some("b")), Layout::Changing);
        assert_eq!(read(Some("0 a".into()), Some("a")), Layout::Changing);
    }
}
