//! What `konsort run --local` adds: a control plane, with the Katalog's CRDs and sample CRs in it.

use std::{path::Path, sync::Arc, time::Duration};

use anyhow::Result;
use konsort_cluster::Api;
use konsort_deploy::{install_definitions, install_samples};
use konsort_local::ControlPlane;
use konsort_operator::Operator;
use konsort_revision::{Loader, Revision};

use super::{listeners::Listeners, print};
use crate::arguments::Connection;

/// How often, and how far apart, the samples are tried while the webhooks come up.
const SAMPLE_TRIES: usize = 60;
const SAMPLE_PAUSE: Duration = Duration::from_millis(500);

pub struct Local {
    _plane: ControlPlane,
    pub api: Api,
    loader: Loader,
}

/// Such a Katalog's samples can be stored only once its own webhook answers.
fn converts(revision: &Revision) -> bool {
    revision
        .programs
        .iter()
        .any(|program| program.entry.conversion.is_some())
}

impl Local {
    pub async fn start(
        connection: &Connection,
        loader: &Loader,
        revision: &Revision,
        listeners: &Listeners,
    ) -> Result<Self> {
        tracing::info!("starting a local control plane");
        let mut plane = ControlPlane::start(&konsort_local::Options::default()).await?;
        let api = connection.connect(plane.config().await?).await?;
        install_definitions(&api, loader, revision).await?;
        plane.start_controllers()?;
        if !converts(revision) {
            install_samples(&api, loader, revision).await?;
        }

        print(&format!(
            "# The Control Center is at http://{}/\n",
            listeners.all.local_addr()?
        ))?;
        if let Some(gateway) = &listeners.gateway {
            print(&format!("# The gateway is at {}\n", gateway.local_addr()?))?;
        }
        print(&exports(&plane))?;
        Ok(Self {
            _plane: plane,
            api,
            loader: loader.clone(),
        })
    }

    /// Installs the CRDs of each new revision, as a deployment would.
    pub fn follow(&self, operator: Arc<Operator>) -> impl Future<Output = ()> + use<> {
        let (api, loader) = (self.api.clone(), self.loader.clone());
        async move {
            let mut revisions = operator.revisions();
            let first = operator.revision();
            if converts(&first) {
                install_late_samples(&api, &loader, &first).await;
            }
            while revisions.changed().await.is_ok() {
                let revision = revisions.borrow_and_update().clone();
                if let Err(error) = install_definitions(&api, &loader, &revision).await {
                    tracing::error!(%error, "the new CRDs were not installed");
                }
            }
        }
    }
}

async fn install_late_samples(api: &Api, loader: &Loader, revision: &Revision) {
    for left in (0..SAMPLE_TRIES).rev() {
        match install_samples(api, loader, revision).await {
            Ok(()) => return,
            Err(error) if left == 0 => tracing::error!(%error, "the sample CRs were not installed"),
            Err(_) => tokio::time::sleep(SAMPLE_PAUSE).await,
        }
    }
}

/// Shell commands that point kubectl at the control plane, and find a kubectl if there is none.
fn exports(plane: &ControlPlane) -> String {
    let quoted = |path: &Path| format!("'{}'", path.display().to_string().replace('\'', r"'\''"));
    let kubectl = konsort_tools::on_path("kubectl")
        .is_none()
        .then(|| konsort_local::program("kubectl").ok())
        .flatten();
    let path = kubectl
        .as_deref()
        .and_then(Path::parent)
        .map(|folder| format!("export PATH=\"$PATH\":{}\n", quoted(folder)));
    format!(
        "{}export KUBECONFIG={}\n",
        path.unwrap_or_default(),
        quoted(&plane.kubeconfig_path())
    )
}
