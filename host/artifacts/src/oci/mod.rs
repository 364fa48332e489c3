//! Plugins and Motifs in OCI registries.

mod docker;
mod login;
mod signatures;
mod token;
mod transport;
mod trust;

use std::{
    collections::BTreeMap,
    error::Error as StdError,
    io::{self, Cursor},
    path::Path,
    time::Duration,
};

use konsort_domain::digest;
use oci_client::{
    Client, Reference, RegistryOperation,
    client::{ClientConfig, Config, ImageLayer},
    errors::OciDistributionError,
    manifest::{IMAGE_MANIFEST_MEDIA_TYPE, OCI_IMAGE_MEDIA_TYPE, OciDescriptor, OciImageManifest},
};
use oci_wasm::{ToConfig, WASM_LAYER_MEDIA_TYPE, WASM_MANIFEST_MEDIA_TYPE, WasmConfig};

pub use self::trust::{KeyError, public_key};
use self::{
    login::{Login, is_refusal},
    transport::{TIMEOUT, innermost},
};
use crate::{cache::Cache, error::Error, limits::MAX_SIZE};

const MOTIF_CONFIG: &str = "application/vnd.konsort.motif.config.v1+json";
const MOTIF_LAYER: &str = "application/vnd.konsort.motif.v1+yaml";
/// The name that ORAS, and so Orkestra's registry, gives a layer.
const MOTIF_TITLE: &str = "motif.yaml";
const TITLE_ANNOTATION: &str = "org.opencontainers.image.title";
/// In bytes a second. The client's timeout covers all of an upload, so a large one gets longer.
const SLOWEST_UPLOAD: u64 = 32 << 10;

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
    /// Each prefix, and a public key for it.
    trusted: Vec<(String, Vec<u8>)>,
}

impl Registry {
    /// Keeps what it pulls in `cache`, if that can be written.
    pub fn new(cache: &Path) -> Self {
        transport::install_tls();

        Self {
            cache: Cache::open(cache).ok(),
            trusted: Vec::new(),
        }
    }

    /// Pulls only what is signed by a [key](public_key) whose prefix covers it, unless there are none.
    #[must_use]
    pub fn trusting(mut self, keys: &[(String, Vec<u8>)]) -> Self {
        self.trusted = keys.into();
        self
    }

    /// Pulls `oci://host/path:tag`, or `…@sha256:…`.
    ///
    /// A digest that is cached needs no registry. A tag is asked for, and is taken from the cache only if that fails.
    pub async fn pull(&self, reference: &str) -> Result<Pulled, Error> {
        let pulled = self.fetch(reference).await?;
        let image = parse(&pulled.pinned).map_err(failed("pull", reference))?;
        self.verify(&image)
            .await
            .map_err(failed("trust", reference))?;
        Ok(pulled)
    }

    async fn fetch(&self, reference: &str) -> Result<Pulled, Error> {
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

    /// What a tag gives now, if that is cached.
    ///
    /// This asks with HEAD, since registries count each GET of a manifest against a quota of pulls.
    async fn current_from_cache(
        &self,
        client: &Client,
        image: &Reference,
        login: &Login,
    ) -> Result<Option<Pulled>, Cause> {
        let (Some(cache), None) = (&self.cache, image.digest()) else {
            return Ok(None);
        };

        let current = client
            .fetch_manifest_digest(image, &login.auth)
            .await
            .map_err(|error| login.explain(error))?;
        let Some(pulled) = self.cached(image, &current) else {
            return Ok(None);
        };

        // The tag may have moved back to something that was pulled earlier.
        let tag = image.whole();
        if cache.tag(&tag).as_ref() != Some(&current)
            && let Err(error) = cache.store_tag(&tag, &current)
        {
            tracing::debug!(%error, "a tag was not cached");
        }

        Ok(Some(pulled))
    }

    async fn download(&self, image: &Reference) -> Result<Pulled, Cause> {
        let client = Client::try_from(transport::config(image))?;
        let login = Login::find(image, RegistryOperation::Pull).await;
        if let Some(pulled) = self.current_from_cache(&client, image, &login).await? {
            return Ok(pulled);
        }

        let media_types = [OCI_IMAGE_MEDIA_TYPE, IMAGE_MANIFEST_MEDIA_TYPE];
        let (manifest, _) = client
            .pull_manifest_raw(image, &login.auth, &media_types)
            .await
            .map_err(|error| login.explain(error))?;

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
    move |cause| Error::Registry {
        action,
        reference: reference.into(),
        cause: innermost(&*cause),
    }
}

async fn upload(reference: &str, bytes: Vec<u8>) -> Result<String, Cause> {
    let image = parse(reference)?;
    let login = Login::find(&image, RegistryOperation::Push).await;
    let timeout = TIMEOUT + Duration::from_secs(bytes.len() as u64 / SLOWEST_UPLOAD);
    let upload = Upload::new(bytes)?;

    // Some registries refuse or lose chunks. Others limit the size of a request, and say so.
    let whole = ClientConfig {
        use_monolithic_push: true,
        read_timeout: Some(timeout),
        ..transport::config(&image)
    };
    let first = match upload.send(whole, &image, &login).await {
        Ok(pinned) => return Ok(pinned),
        Err(error) => innermost(&error),
    };

    match upload.send(transport::config(&image), &image, &login).await {
        Ok(pinned) => Ok(pinned),
        Err(error) if is_refusal(&error) || innermost(&error) == first => Err(login.explain(error)),
        Err(error) => Err(format!("{first}. In chunks: {}", innermost(&error)).into()),
    }
}

/// The parts of an artifact that is to be pushed.
struct Upload {
    layers: [ImageLayer; 1],
    config: Config,
    manifest: OciImageManifest,
}

impl Upload {
    fn new(bytes: Vec<u8>) -> Result<Self, Cause> {
        if bytes.starts_with(b"\0asm") {
            let (config, layer) = WasmConfig::from_raw_component(bytes, None)?;
            let mut upload = Self::of_layer(layer, config.to_config()?);
            upload.manifest.media_type = Some(WASM_MANIFEST_MEDIA_TYPE.into());
            return Ok(upload);
        }

        let annotations = BTreeMap::from([(TITLE_ANNOTATION.into(), MOTIF_TITLE.into())]);
        let layer = ImageLayer::new(bytes, MOTIF_LAYER.into(), Some(annotations));
        let config = Config::new(&b"{}"[..], MOTIF_CONFIG.into(), None);
        Ok(Self::of_layer(layer, config))
    }

    fn of_layer(layer: ImageLayer, config: Config) -> Self {
        let layers = [layer];

        Self {
            manifest: OciImageManifest::build(&layers, &config, None),
            layers,
            config,
        }
    }

    /// Gives the pinned reference.
    async fn send(
        &self,
        settings: ClientConfig,
        image: &Reference,
        login: &Login,
    ) -> Result<String, OciDistributionError> {
        let client = Client::try_from(settings)?;
        let config = self.config.clone();
        let manifest = Some(self.manifest.clone());
        client
            .push(image, &self.layers, config, &login.auth, manifest)
            .await?;

        let manifest_digest = client.fetch_manifest_digest(image, &login.auth).await?;
        Ok(pinned(image, &manifest_digest))
    }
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
