//! Finds a host's records when its Katalog's name is not known.

use k8s_openapi::api::authorization::v1::{SelfSubjectRulesReview, SelfSubjectRulesReviewSpec};
use konsort_cluster::{Api, Resource};
use konsort_domain::{Labels, Manifest};
use serde_json::json;

use crate::{Records, STATE_KEY, State};

impl Records {
    /// The only records that this host's rights name, or else the only ones with this [`State::location`].
    pub async fn find(api: &Api, namespace: &str, location: &str) -> Option<Self> {
        let mut katalogs = named_in_rights(api, namespace).await;
        if katalogs.is_empty() {
            katalogs = stored_from(api, namespace, location).await;
        }
        katalogs.sort();
        katalogs.dedup();
        match katalogs.as_slice() {
            [katalog] => Some(Self::new(api.clone(), namespace, katalog)),
            _ => None,
        }
    }
}

fn katalog_of(state_record: &str) -> Option<String> {
    Some(
        state_record
            .strip_prefix("konsort-")?
            .strip_suffix("-state")?
            .into(),
    )
}

/// Generated rights name one operator's records, and no other's.
async fn named_in_rights(api: &Api, namespace: &str) -> Vec<String> {
    let review = SelfSubjectRulesReview {
        spec: SelfSubjectRulesReviewSpec {
            namespace: Some(namespace.into()),
        },
        ..SelfSubjectRulesReview::default()
    };
    let resource = Resource::of::<SelfSubjectRulesReview>();
    let answer = api
        .dry_run()
        .create(&resource, &json!(review))
        .await
        .unwrap_or_default();

    let rules = answer["status"]["resourceRules"].items().iter();
    rules
        .filter(|rule| rule["resources"].items().contains(&"configmaps".into()))
        .flat_map(|rule| rule["resourceNames"].items())
        .filter_map(|name| katalog_of(name.text()))
        .collect()
}

async fn stored_from(api: &Api, namespace: &str, location: &str) -> Vec<String> {
    let config_maps = Resource::builtin("ConfigMap");
    let all = api
        .list(&config_maps, Some(namespace), &Labels::new())
        .await
        .unwrap_or_default();
    all.iter()
        .filter(|record| {
            State::parse(record["data"][STATE_KEY].text())
                .is_some_and(|state| state.location == location)
        })
        .filter_map(|record| katalog_of(record.name()))
        .collect()
}
