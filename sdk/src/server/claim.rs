//! The volume that holds a server's data, and what is remembered on it.

use konsort_contract::parse_bytes;
use serde_json::{Value, json};

use super::{Server, Version};
use crate::{
    about::Kind,
    error::{Error, Result},
    objects,
};

/// On a claim: the version of the server that wrote its data.
const DATA_VERSION: &str = "konsort.dev/data-version";

impl<'a> Server<'a> {
    fn claim_name(&self) -> String {
        format!("{}-data", self.request.instance.name)
    }

    fn live_claim(&self) -> Option<&'a Value> {
        self.request
            .child(&Kind::PERSISTENT_VOLUME_CLAIM, &self.claim_name())
    }

    /// The version that wrote the data which exists already, retained data too.
    pub fn data_version(&self) -> Option<&'a str> {
        self.live_claim()?["metadata"]["annotations"][DATA_VERSION].as_str()
    }

    /// Refuses a version below the one that wrote the data.
    pub fn check_upgrade(&self, version: &Version) -> Result<()> {
        let numbers = |text: &str| {
            text.split('.')
                .map(|part| part.parse().unwrap_or(0))
                .collect::<Vec<u64>>()
        };
        let wanted = version.as_str();
        if let Some(written) = self.data_version()
            && numbers(written) > numbers(wanted)
        {
            return Err(Error::permanent(format!(
                "version {wanted} cannot read the data that version {written} wrote"
            )));
        }

        Ok(())
    }

    /// Gives `value`, or else the one that the data was first made with. It is kept in an annotation of the claim.
    pub fn remember(&mut self, annotation: &str, value: String) -> String {
        let earlier = self
            .live_claim()
            .and_then(|claim| claim["metadata"]["annotations"][annotation].as_str());
        let value = earlier.map_or(value, Into::into);
        self.remembered[annotation] = value.as_str().into();
        value
    }

    /// Like [`remember`](Self::remember), but data that was made before anything was remembered has `earlier`.
    pub fn remember_or(&mut self, annotation: &str, value: bool, earlier: bool) -> bool {
        let unwritten = if self.live_claim().is_some() {
            earlier
        } else {
            value
        };
        self.remember(annotation, unwritten.to_string()) == "true"
    }

    pub(super) fn claim_source(&self) -> Value {
        json!({"persistentVolumeClaim": {"claimName": self.claim_name()}})
    }

    /// Adds a retained claim, and gives it as a source for [`Container::mount`](objects::Container::mount).
    ///
    /// It can grow if its class allows that, but not shrink.
    pub fn claim(&mut self, size: &str, class: Option<&str>, version: &str) -> Result<Value> {
        let live = self.live_claim().unwrap_or(&Value::Null);
        self.check_change(live, size, class)?;

        let mut spec =
            json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}});
        // Once it is set the class is immutable, so it is never dropped from the apply either.
        if let Some(class) = class.or(live["spec"]["storageClassName"].as_str()) {
            spec["storageClassName"] = class.into();
        }

        let claim = objects::named(&Kind::PERSISTENT_VOLUME_CLAIM, &self.claim_name())
            .annotation(DATA_VERSION, version)
            .annotation("argocd.argoproj.io/sync-options", "Delete=false")
            .merge(json!({"spec": spec}));
        self.add(claim.retained());
        Ok(self.claim_source())
    }

    fn check_change(&self, live: &Value, size: &str, class: Option<&str>) -> Result<()> {
        let name = self.claim_name();
        let bytes = parse_bytes(size).map_err(|error| Error::from(error).during("storage"))?;
        let asked = live["spec"]["resources"]["requests"]["storage"]
            .as_str()
            .unwrap_or(size);
        let asked_bytes = parse_bytes(asked).unwrap_or(bytes);
        let other_class = class
            .zip(live["spec"]["storageClassName"].as_str())
            .filter(|(wanted, current)| wanted != current);

        let change = match other_class {
            Some((wanted, current)) => {
                format!("storageClass cannot change from {current} to {wanted}")
            }
            None if bytes < asked_bytes => format!("storage cannot shrink from {asked} to {size}"),
            None if bytes > asked_bytes => format!("storage cannot grow from {asked} to {size}"),
            None => return Ok(()),
        };

        // A growth that the storage could not give may be taken back, to anything above what it has given.
        let given = live["status"]["capacity"]["storage"]
            .as_str()
            .unwrap_or(asked);
        let reason = if live["status"]["phase"] == "Pending" {
            format!(
                "the claim {name} is not bound. It holds no data, so annotate the CR with konsort.dev/recreate={name}, and delete the claim"
            )
        } else if other_class.is_some() {
            "nothing moves the data".into()
        } else if bytes < asked_bytes && bytes <= parse_bytes(given).unwrap_or(asked_bytes) {
            format!("the claim {name} holds data. It must stay above {given}, or as it is")
        } else {
            return Ok(());
        };
        Err(Error::permanent(format!("{change}: {reason}")))
    }
}
