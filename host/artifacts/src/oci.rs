//! Plugins and Motifs in OCI registries.

use std::{
    collections::BTreeMap,
    error::Error as StdError,
    io::{self, Cursor},
    path::Path,
    time::Duration,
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

use crate::{cache::Cache, error::Error, limits::MAX_SIZE};

const MOTIF_CONFIG: &str = "application/vnd.konsort.motif.config.v1+json";
const MOTIF_LAYER: &str = "application/vnd.konsort.motif.v1+yaml";
/// The name that ORAS, and so Orkestra's registry, gives a layer.
const MOTIF_TITLE: &str = "motif.yaml";
const TITLE_ANNOTATION: &str = "org.opencontainers.image.title";
const TIMEOUT: Duration = Duration::from_secs(30);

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
        if let Some(digest) = image.digest()
            && let Some(pulled) = self.cached(&image, digest)
        {
            return Ok(pulled);
        }

        let error = match self.download(&image).await {
            Ok(pulled) => return Ok(pulled),
            Err(cause) => failed("pull", reference)(cause),
        };

        let Some(pulled) = self.cached_by_tag(&image) else {
            return Err(error);
        };

        tracing::warn!(%error, "using the cached copy");
        Ok(pulled)
    }

    /// What a tag gave when it was last pulled.
    fn cached_by_tag(&self, image: &Reference) -> Option<Pulled> {
        if image.digest().is_some() {
            return None;
        }

        let manifest_digest = self.cache.as_ref()?.tag(&image.whole())?;
        self.cached(image, &manifest_digest)
    }

    fn cached(&self, image: &Reference, manifest_digest: &str) -> Option<Pulled> {
        let cache = self.cache.as_ref()?;
        let manifest = cache.blob(manifest_digest)?;
        let layer = layer(&manifest).ok()?;
        let bytes = cache.blob(&layer.digest)?;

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
        let cached = self
            .cache
            .as_ref()
            .and_then(|cache| cache.blob(&layer.digest));

        let bytes = match cached {
            Some(bytes) => bytes,
            None => download_layer(&client, image, &layer).await?,
        };

        if let Err(error) = self.store(image, &manifest, &bytes) {
            tracing::debug!(%error, "a pulled artifact was not cached");
        }

        Ok(Pulled {
            bytes,
            pinned: pinned(image, &manifest_digest),
        })
    }

    fn store(&self, image: &Reference, manifest: &[u8], layer: &[u8]) -> io::Result<()> {
        let Some(cache) = &self.cache else {
            return Ok(());
        };

        cache.store_blob(layer)?;
        cache.store_blob(manifest)?;
        cache.store_tag(&image.whole(), &digest(manifest))
    }

    /// Pushes a component, in the CNCF's layout for Wasm, or a YAML Motif. Gives its pinned reference.
    pub async fn push(&self, reference: &str, bytes: Vec<u8>) -> Result<String, Error> {
        upload(reference, bytes)
            .await
            .map_err(failed("push", reference))
    }
}

async fn download_layer(
    client: &Client,
    image: &Reference,
    layer: &OciDescriptor,
) -> Result<Vec<u8>, Cause> {
    let size = match u64::try_from(layer.size) {
        Ok(size) if size < MAX_SIZE => usize::try_from(size)?,
        _ => return Err("its layer is too large".into()),
    };

    // A buffer of the declared size, so that a registry cannot send more.
    let mut bytes = vec![0; size];
    client
        .pull_blob(image, layer, Cursor::new(bytes.as_mut_slice()))
        .await?;
    if digest(&bytes) != layer.digest {
        return Err("its layer does not match its digest".into());
    }

    Ok(bytes)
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

async fn upload(reference: &str, bytes: Vec<u8>) -> Result<String, Cause> {
    let image = parse(reference)?;
    let client = client(&image)?;
    let auth = credentials(&image);

    if bytes.starts_with(b"\0asm") {
        let (config, layer) = WasmConfig::from_raw_component(bytes, None)?;
        let client = WasmClient::new(client.clone());
        client.push(&image, &auth, layer, config, None).await?;
    } else {
        let annotations = BTreeMap::from([(TITLE_ANNOTATION.into(), MOTIF_TITLE.into())]);
        let layer = ImageLayer::new(bytes, MOTIF_LAYER.into(), Some(annotations));
        let config = Config::new(&b"{}"[..], MOTIF_CONFIG.into(), None);
        client.push(&image, &[layer], config, &auth, None).await?;
    }

    let manifest_digest = client.fetch_manifest_digest(&image, &auth).await?;
    Ok(pinned(&image, &manifest_digest))
}

fn parse(reference: &str) -> Result<Reference, Cause> {
    let Some(image) = reference.strip_prefix("oci://") else {
        return Err("a reference starts with oci://".into());
    };

    Ok(image.parse()?)
}

fn pinned(image: &Reference, digest: &str) -> String {
    format!("oci://{}/{}@{digest}", image.registry(), image.repository())
}

/// The layer that holds the component or the Motif.
fn layer(manifest: &[u8]) -> Result<OciDescriptor, Cause> {
    let manifest: OciImageManifest = serde_json::from_slice(manifest)?;
    for layer in manifest.layers {
        let has_our_type =
            [WASM_LAYER_MEDIA_TYPE, MOTIF_LAYER].contains(&layer.media_type.as_str());
        let title = layer
            .annotations
            .as_ref()
            .and_then(|all| all.get(TITLE_ANNOTATION));
        if has_our_type || title.is_some_and(|title| title.ends_with(MOTIF_TITLE)) {
            return Ok(layer);
        }
    }

    Err("it holds neither a Wasm component nor a motif.yaml".into())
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

    let config = ClientConfig {
        protocol,
        connect_timeout: Some(TIMEOUT),
        read_timeout: Some(TIMEOUT),
        ..ClientConfig::default()
    };

    Ok(config.try_into()?)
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
