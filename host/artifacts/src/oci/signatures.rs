//! Finds an artifact's signatures, in the cache or in its registry.

use base64::{Engine, prelude::BASE64_STANDARD};
use oci_client::{
    Client, Reference, RegistryOperation,
    manifest::{IMAGE_MANIFEST_MEDIA_TYPE, OCI_IMAGE_MEDIA_TYPE, OciDescriptor, OciImageManifest},
};

use super::{
    Cause, Registry, download_layer,
    login::Login,
    transport,
    trust::{Signature, covers},
};

const LEGACY_LAYER: &str = "application/vnd.dev.cosign.simplesigning.v1+json";
const LEGACY_SIGNATURE: &str = "dev.cosignproject.cosign/signature";
const BUNDLE_LAYER: &str = "application/vnd.dev.sigstore.bundle.v0.3+json";
/// Anyone who can push can attach any number, of any size.
const MAX_ATTACHED: usize = 64;
const MAX_LAYER: i64 = 1 << 20;

impl Registry {
    /// Once any key is trusted, fails unless one that covers this pinned reference has signed it.
    pub(super) async fn verify(&self, image: &Reference) -> Result<(), Cause> {
        if self.trusted.is_empty() {
            return Ok(());
        }
        let repository = format!("{}/{}", image.registry(), image.repository());
        let covering = self
            .trusted
            .iter()
            .filter(|(prefix, _)| covers(prefix, &repository));
        let keys: Vec<_> = covering.map(|(_, key)| key.as_slice()).collect();
        if keys.is_empty() {
            return Err(format!("no key is trusted for it: add `--trust {repository}=KEY`").into());
        }

        // What is cached is the signature and not the verdict, so a key that is withdrawn stops counting at once.
        let digest = image.digest().unwrap_or_default();
        let cached = self
            .cache
            .as_ref()
            .and_then(|cache| cache.signature(digest));
        if cached
            .and_then(|json| serde_json::from_slice::<Signature>(&json).ok())
            .is_some_and(|known| known.check(&keys, digest).is_ok())
        {
            return Ok(());
        }

        let attached = Attached {
            client: Client::try_from(transport::config(image))?,
            login: Login::find(image, RegistryOperation::Pull).await,
            image,
        };
        let mut objection =
            "it is not signed, or its registry cannot be reached: sign it with `cosign sign --key`";
        for signature in attached.signatures(digest).await {
            match signature.check(&keys, digest) {
                Ok(()) => {
                    if let Some(Err(error)) = self.cache.as_ref().map(|cache| {
                        cache.store_signature(digest, &serde_json::json!(signature).to_string())
                    }) {
                        tracing::debug!(%error, "a signature was not cached");
                    }
                    return Ok(());
                }
                Err(cause) => objection = cause,
            }
        }
        Err(objection.into())
    }
}

/// What a registry holds beside an artifact. Whatever cannot be had is passed over, since one good signature is enough.
struct Attached<'a> {
    client: Client,
    login: Login,
    image: &'a Reference,
}

impl Attached<'_> {
    async fn signatures(&self, digest: &str) -> Vec<Signature> {
        let mut found = Vec::new();
        let (registry, repository) = (self.image.registry(), self.image.repository());
        let legacy = Reference::with_tag(
            registry.into(),
            repository.into(),
            format!("{}.sig", digest.replace(':', "-")),
        );
        for (layer, payload) in self.layers(&legacy, LEGACY_LAYER).await {
            if let Some(signature) = layer
                .annotations
                .and_then(|mut all| all.remove(LEGACY_SIGNATURE))
            {
                found.push(Signature::Legacy {
                    payload: BASE64_STANDARD.encode(payload),
                    signature,
                });
            }
        }

        // With no filter: where a registry has no referrers API, cosign gives its bundles no type in the index.
        let referrers = self
            .client
            .pull_referrers(self.image, None)
            .await
            .map(|index| index.manifests);
        for referrer in referrers.unwrap_or_default().into_iter().take(MAX_ATTACHED) {
            for (_, bundle) in self
                .layers(&self.image.clone_with_digest(referrer.digest), BUNDLE_LAYER)
                .await
            {
                found.extend(Signature::in_bundle(&bundle));
            }
        }
        found
    }

    async fn layers(
        &self,
        reference: &Reference,
        media_type: &str,
    ) -> Vec<(OciDescriptor, Vec<u8>)> {
        let accepted = [OCI_IMAGE_MEDIA_TYPE, IMAGE_MANIFEST_MEDIA_TYPE];
        let pulled = self
            .client
            .pull_manifest_raw(reference, &self.login.auth, &accepted)
            .await;
        let manifest = pulled
            .ok()
            .and_then(|(bytes, _)| serde_json::from_slice::<OciImageManifest>(&bytes).ok());

        let mut layers = Vec::new();
        for layer in manifest
            .into_iter()
            .flat_map(|manifest| manifest.layers)
            .take(MAX_ATTACHED)
        {
            if layer.media_type == media_type
                && layer.size <= MAX_LAYER
                && let Ok(bytes) = download_layer(&self.client, reference, &layer).await
            {
                layers.push((layer, bytes));
            }
        }
        layers
    }
}
