//! Hands a connection Secret over from External Secrets, when an instance moves into the cluster.

use std::sync::Arc;

use async_trait::async_trait;
use konsort_contract::secret_name;

use crate::{
    failure::Failure,
    kind::Kind,
    marks,
    object::Manifest,
    plan::{Plan, Planned, Policy},
    reconciler::{Description, Motif, MotifRequest},
};

/// External Secrets puts this label on the Secrets that it fills.
const MANAGED_LABEL: &str = "reconcile.external-secrets.io/managed";

/// The kind of the object that fills an external instance's connection Secret.
pub fn external_secret_kind() -> Kind {
    Kind::new("external-secrets.io/v1", "ExternalSecret")
}

/// A [`Motif`] that takes its connection Secret over from External Secrets.
///
/// An instance that was external finds that Secret already made. It becomes ours once the
/// ExternalSecret has gone, and not before, or the two would overwrite each other.
pub struct SecretHandover {
    motif: Arc<dyn Motif>,
}

impl SecretHandover {
    /// Wraps `motif`. One with no contract has no connection Secret, so its plans stay as they are.
    pub fn new(motif: Arc<dyn Motif>) -> Self {
        Self { motif }
    }
}

#[async_trait]
impl Motif for SecretHandover {
    fn description(&self) -> &Description {
        self.motif.description()
    }

    async fn render(&self, request: &MotifRequest) -> Result<Plan, Failure> {
        let mut plan = self.motif.render(request).await?;
        if self.description().contract.is_none() {
            return Ok(plan);
        }

        let name = secret_name(&request.instance.name);
        let secret = plan
            .objects
            .iter_mut()
            .find(|planned| planned.id().is_secret() && planned.object.name() == name);
        if let Some(secret) = secret {
            take_over(secret, request).await?;
        }

        Ok(plan)
    }
}

async fn take_over(secret: &mut Planned, request: &MotifRequest) -> Result<(), Failure> {
    let id = secret.id();
    if request.children.iter().any(|child| child.id == id) {
        return Ok(());
    }

    let reader = &request.reader;
    let namespace = id.namespace.as_deref();
    let Some(live) = reader
        .get(&secret.object.kind(), namespace, &id.name)
        .await?
    else {
        return Ok(());
    };

    // External Secrets copies an ExternalSecret's annotations, and so our mark, to its Secret.
    let external = external_secret_kind();
    let mark = external.id(namespace, &id.name).mark();
    let has_copied_mark = live.annotation(marks::ID) == Some(&mark);
    if !has_copied_mark && live.label(MANAGED_LABEL).is_none() {
        return Ok(());
    }

    match reader.get(&external, namespace, &id.name).await? {
        Some(_) => secret.policy = Policy::Keep,
        None => secret.adopt = true,
    }

    Ok(())
}
