//! What a reconciler can ask of the host. Each call is counted, and checked against its grants.

mod files;
mod http;

use std::sync::Arc;

use cap_std::{ambient_authority, fs::Dir};
use konsort_domain::{
    Failure, Instance, Kind, Manifest, Motif, MotifRequest, ObjectId, Permit, Request,
};

use crate::{
    Error,
    bindings::{self, cluster, motifs, types as wit},
    call::State,
    check::check_namespace,
};

/// A permit, with its folders opened.
pub(crate) struct Access {
    pub permit: Permit,
    folders: Vec<(String, Dir)>,
    motifs: Vec<Arc<dyn Motif>>,
}

impl Access {
    pub fn open(permit: Permit, motifs: Vec<Arc<dyn Motif>>) -> Result<Self, Error> {
        let open =
            |(name, path): &(String, _)| match Dir::open_ambient_dir(path, ambient_authority()) {
                Ok(folder) => Ok((name.clone(), folder)),
                Err(error) => Err(Error::Folder(name.clone(), error)),
            };
        Ok(Self {
            folders: permit
                .grants
                .files
                .iter()
                .map(open)
                .collect::<Result<_, _>>()?,
            permit,
            motifs,
        })
    }
}

pub(crate) struct Capabilities {
    access: Arc<Access>,
    request: Request,
    pub used: Used,
}

/// What a call did that bears on its plan.
#[derive(Default)]
pub(crate) struct Used {
    /// It tried HTTP where there is none.
    pub wanted_http: bool,
    /// The kinds of the motifs that it rendered.
    pub motif_kinds: Vec<Kind>,
    /// The objects that those motifs may take over.
    pub adoptions: Vec<ObjectId>,
}

impl Capabilities {
    pub fn new(access: Arc<Access>, request: Request) -> Self {
        Self {
            access,
            request,
            used: Used::default(),
        }
    }

    fn check_namespace(&self, namespace: &str) -> Result<(), Failure> {
        check_namespace(
            namespace,
            self.request.resource.namespace(),
            &self.access.permit.grants.namespaces,
        )
    }

    /// Checks a read, and says whether its kind is namespaced.
    async fn check_read(&self, kind: &Kind, namespace: Option<&str>) -> Result<bool, Failure> {
        if !self
            .access
            .permit
            .grants
            .read
            .iter()
            .any(|granted| granted.same_kind(kind))
        {
            return Err(Failure::permanent(format!(
                "{kind} is not in `grants.read`"
            )));
        }
        // A kind that is not served has no objects, in whatever scope.
        let is_namespaced = self
            .request
            .reader
            .is_namespaced(kind)
            .await
            .unwrap_or(true);
        namespace
            .filter(|_| is_namespaced)
            .map_or(Ok(()), |namespace| self.check_namespace(namespace))?;
        Ok(is_namespaced)
    }

    async fn get(&self, object: wit::ObjectRef) -> Result<Option<String>, Failure> {
        let (kind, namespace) = (
            object.kind.into(),
            object
                .namespace
                .as_deref()
                .or(self.request.resource.namespace()),
        );
        if self.check_read(&kind, namespace).await? && namespace.is_none() {
            return Err(Failure::permanent(format!(
                "reading a {kind} needs a namespace"
            )));
        }
        Ok(self
            .request
            .reader
            .get(&kind, namespace, &object.name)
            .await?
            .map(|found| found.to_string()))
    }

    async fn find(
        &self,
        kind: Kind,
        namespace: Option<&str>,
        labels: Vec<(String, String)>,
    ) -> Result<Vec<String>, Failure> {
        self.check_read(&kind, namespace).await?;
        let home = self
            .request
            .resource
            .namespace()
            .filter(|_| self.access.permit.grants.namespaces.is_empty());
        let found = self
            .request
            .reader
            .list(&kind, namespace.or(home), &labels.into_iter().collect())
            .await?;
        let granted = found.iter().filter(|object| {
            object
                .namespace()
                .is_none_or(|namespace| self.check_namespace(namespace).is_ok())
        });
        Ok(granted.map(|object| object.to_string()).collect())
    }

    async fn render(
        &mut self,
        name: &str,
        instance: Instance,
        inputs: &str,
    ) -> Result<wit::Plan, Failure> {
        self.check_namespace(&instance.namespace)?;
        let motif = self
            .access
            .motifs
            .iter()
            .find(|motif| motif.description().name == name);
        let hint = if self.access.motifs.is_empty() {
            ": the plugin's description must say that it renders motifs"
        } else {
            ""
        };
        let motif = motif
            .ok_or_else(|| Failure::permanent(format!("no motif `{name}` is loaded{hint}")))?;
        let inputs = serde_json::from_str(inputs)
            .map_err(|_| Failure::permanent("a motif's inputs must be JSON"))?;
        let plan = motif
            .render(&MotifRequest::within(&self.request, instance, inputs))
            .await?;
        self.used
            .motif_kinds
            .extend(motif.description().kinds.iter().cloned());
        self.used.adoptions.extend(
            plan.objects
                .iter()
                .filter(|planned| planned.adopt)
                .map(|planned| planned.id()),
        );
        Ok(plan.into())
    }
}

type Answer<T> = wasmtime::Result<Result<T, wit::Failure>>;

impl State {
    fn capabilities(&mut self) -> wasmtime::Result<&mut Capabilities> {
        self.count_host_call()?;
        self.capabilities
            .as_mut()
            .ok_or_else(|| wasmtime::Error::msg("`describe` cannot call the host"))
    }
}

impl cluster::Host for State {
    async fn get(&mut self, object: wit::ObjectRef) -> Answer<Option<String>> {
        Ok(self.capabilities()?.get(object).await.map_err(Into::into))
    }

    async fn find(
        &mut self,
        kind: wit::Kind,
        namespace: Option<String>,
        labels: Vec<(String, String)>,
    ) -> Answer<Vec<String>> {
        Ok(self
            .capabilities()?
            .find(kind.into(), namespace.as_deref(), labels)
            .await
            .map_err(Into::into))
    }
}

impl bindings::http::Host for State {
    async fn send(
        &mut self,
        request: bindings::http::HttpRequest,
    ) -> Answer<bindings::http::HttpResponse> {
        Ok(self.capabilities()?.send(request).await.map_err(Into::into))
    }
}

impl bindings::files::Host for State {
    async fn read(&mut self, path: String) -> Answer<Vec<u8>> {
        Ok(self
            .capabilities()?
            .with_path(path, files::read)
            .await
            .map_err(Into::into))
    }

    async fn entries(&mut self, path: String) -> Answer<Vec<String>> {
        Ok(self
            .capabilities()?
            .with_path(path, files::entries)
            .await
            .map_err(Into::into))
    }
}

impl motifs::Host for State {
    async fn loaded(&mut self) -> wasmtime::Result<Vec<wit::Description>> {
        Ok(self
            .capabilities()?
            .access
            .motifs
            .iter()
            .map(|motif| motif.description().into())
            .collect())
    }

    async fn render(
        &mut self,
        motif: String,
        instance: wit::Instance,
        inputs: String,
    ) -> Answer<wit::Plan> {
        Ok(self
            .capabilities()?
            .render(&motif, instance.into(), &inputs)
            .await
            .map_err(Into::into))
    }
}
