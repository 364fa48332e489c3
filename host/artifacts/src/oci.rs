//! Plugins and Motifs in OCI registries.

use std::{
    collections::BTreeMap, error::Error as StdError, io::Cursor, path::Path, time::Duration,
};

use docker_credential::DockerCredential;
use konsort_domain::digest;
use oci_client::{
    Client, Reference,
    client::{ClientConfig, ClientProtocol, Config, ImageLayer},
    manifest::{IMAGE_MANIFEST_MEDIA_TYPE, OCI_IMAGE_MEDIA_TYPE, OciDescriptor, OciImageManifest},
    secrets::RegistryAuth,
};
use oci_wasm::{WASM_LAYER_MEDIA_TYPE, WasmClient, WasmConfig};

use crate::{Error, MAX_SIZE, cache::Cache};

const MOTIF_CONFIG: &str = "application/vnd.konsort.motif.config.v1+json";
const MOTIF_LAYER: &str = "application/vnd.konsort.motif.v1+yaml";
/// The name that ORAS, and so Orkestra's registry, gives a layer.
const TITLE: (&str, &str) = ("org.opencontainers.image.title", "motif.yaml");
const PATIENCE: Duration = Duration::from_secs(30);

type Cause = Box<dyn StdError + Send + Sync>;

/// An artifact from a registry.
pub struct Pulled {
    /// The component or the Motif.
    pub bytes: Vec<u8>,
    /// A reference that gives these bytes for ever.
    pub pinned: String,
}

/// Pushes and pulls with Docker's credentials.
pub struct Registry {
    cache: Option<Cache>,
}

impl Registry {
    /// Keeps what it pulls in `cache`, if that can be written.
    pub fn new(cache: &Path) -> Self {
        Self {
            cache: Cache::open(cache).ok(),
        }
    }

    /// Pulls `oci://host/path:tag`, or `…@sha256:…`.
    ///
    /// A digest that is cached needs no registry. A tag is asked for, and is taken from the cache only if that fails.
    pub async fn pull(&self, reference: &str) -> Result<Pulled, Error> {
        let image = parse(reference).map_err(failed("pull", reference))?;
        if let Some(pulled) = image
            .digest()
            .and_then(|digest| self.cached(&image, digest))
        {
            return Ok(pulled);
        }
        self.download(&image)
            .await
            .map_err(failed("pull", reference))
            .or_else(|error| {
                let last = self
                    .cache
                    .as_ref()
                    .filter(|_| image.digest().is_none())
                    .and_then(|cache| cache.tag(&image.whole()));
                let Some(pulled) = last.and_then(|digest| self.cached(&image, &digest)) else {
                    return Err(error);
                };
                tracing::warn!(%error, "using the cached copy");
                Ok(pulled)
            })
    }

    fn cached(&self, image: &Reference, manifest_digest: &str) -> Option<Pulled> {
        let cache = self.cache.as_ref()?;
        let bytes = cache.blob(&layer(&cache.blob(manifest_digest)?).ok()?.digest)?;
        Some(Pulled {
            bytes,
            pinned: pinned(image, manifest_digest),
        })
    }

    async fn download(&self, image: &Reference) -> Result<Pulled, Cause> {
        let client = client(image)?;
        let (manifest, _) = client
            .pull_manifest_raw(
                image,
                &credentials(image),
                &[OCI_IMAGE_MEDIA_TYPE, IMAGE_MANIFEST_MEDIA_TYPE],
            )
            .await?;
        let manifest_digest = digest(&manifest);
        if image
            .digest()
            .is_some_and(|wanted| wanted != manifest_digest)
        {
            return Err(format!("the registry gave {manifest_digest} instead").into());
        }
        let layer = layer(&manifest)?;
        let bytes = match self
            .cache
            .as_ref()
            .and_then(|cache| cache.blob(&layer.digest))
        {
            Some(bytes) => bytes,
            None => {
                let size = u64::try_from(layer.size)
                    .ok()
                    .filter(|&size| size < MAX_SIZE)
                    .ok_or("its layer is too large")?;
                // A buffer of the declared size, so that a registry cannot send more.
                let mut bytes = vec![0; usize::try_from(size)?];
                client
                    .pull_blob(image, &layer, Cursor::new(bytes.as_mut_slice()))
                    .await?;
                Some(bytes)
                    .filter(|bytes| digest(bytes) == layer.digest)
                    .ok_or("its layer does not match its digest")?
            }
        };
        if let Some(cache) = &self.cache
            && let Err(error) = cache
                .store_blob(&bytes)
                .and(cache.store_blob(&manifest))
                .and(cache.store_tag(&image.whole(), &manifest_digest))
        {
            tracing::debug!(%error, "a pulled artifact was not cached");
        }
        Ok(Pulled {
            bytes,
            pinned: pinned(image, &manifest_digest),
        })
    }

    /// Pushes a component, in the CNCF's layout for Wasm, or a YAML Motif. Gives its pinned reference.
    pub async fn push(&self, reference: &str, bytes: Vec<u8>) -> Result<String, Error> {
        let upload = async {
            let image = parse(reference)?;
            let (client, auth) = (client(&image)?, credentials(&image));
            if bytes.starts_with(b"\0asm") {
                let (config, layer) = WasmConfig::from_raw_component(bytes, None)?;
                WasmClient::new(client.clone())
                    .push(&image, &auth, layer, config, None)
                    .await?;
            } else {
                let layer = ImageLayer::new(
                    bytes,
                    MOTIF_LAYER.into(),
                    Some(BTreeMap::from([(TITLE.0.into(), TITLE.1.into())])),
                );
                client
                    .push(
                        &image,
                        &[layer],
                        Config::new(&b"{}"[..], MOTIF_CONFIG.into(), None),
                        &auth,
                        None,
                    )
                    .await?;
            }
            Ok::<_, Cause>(pinned(
                &image,
                &client.fetch_manifest_digest(&image, &auth).await?,
            ))
        };
        upload.await.map_err(failed("push", reference))
    }
}

fn failed(action: &'static str, reference: &str) -> impl FnOnce(Cause) -> Error {
    move |cause| {
        let innermost =
            std::iter::successors(Some(&*cause as &dyn StdError), |&error| error.source()).last();
        Error::Registry {
            action,
            reference: reference.into(),
            cause: innermost.map(ToString::to_string).unwrap_or_default(),
        }
    }
}

fn parse(reference: &str) -> Result<Reference, Cause> {
    Ok(reference
        .strip_prefix("oci://")
        .ok_or("a reference starts with oci://")?
        .parse()?)
}

fn pinned(image: &Reference, digest: &str) -> String {
    format!("oci://{}/{}@{digest}", image.registry(), image.repository())
}

/// The layer that holds the component or the Motif.
fn layer(manifest: &[u8]) -> Result<OciDescriptor, Cause> {
    let is_motif = |layer: &OciDescriptor| {
        layer
            .annotations
            .iter()
            .flatten()
            .any(|(key, value)| key == TITLE.0 && value.ends_with(TITLE.1))
    };
    let is_ours = |layer: &OciDescriptor| {
        [WASM_LAYER_MEDIA_TYPE, MOTIF_LAYER].contains(&layer.media_type.as_str()) || is_motif(layer)
    };
    let layers = serde_json::from_slice::<OciImageManifest>(manifest)?.layers;
    Ok(layers
        .into_iter()
        .find(is_ours)
        .ok_or("it holds neither a Wasm component nor a motif.yaml")?)
}

/// As with Docker, only a registry on this machine may do without TLS.
fn client(image: &Reference) -> Result<Client, Cause> {
    #[allow(
        deprecated,
        reason = "kube uses ring, and a second provider would double the build"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let is_local = matches!(
        image.registry().split(':').next(),
        Some("localhost" | "127.0.0.1")
    );
    let protocol = if is_local {
        ClientProtocol::Http
    } else {
        ClientProtocol::Https
    };
    Ok(ClientConfig {
        protocol,
        connect_timeout: Some(PATIENCE),
        read_timeout: Some(PATIENCE),
        ..ClientConfig::default()
    }
    .try_into()?)
}

fn credentials(image: &Reference) -> RegistryAuth {
    let server = if image.registry() == "docker.io" {
        "https://index.docker.io/v1/"
    } else {
        image.registry()
    };
    match docker_credential::get_credential(server) {
        Ok(DockerCredential::UsernamePassword(user, password)) => {
            RegistryAuth::Basic(user, password)
        }
        Ok(DockerCredential::IdentityToken(token)) => RegistryAuth::Basic("<token>".into(), token),
        Err(_) => RegistryAuth::Anonymous,
    }
}
