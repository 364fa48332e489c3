//! The functions that a reconciler imports. Each counts the call, and passes it to its [`Capabilities`].

use konsort_domain::{Failure, Unsent};

use crate::{
    bindings::{cluster, files, http, motifs, types as wit},
    capabilities::Capabilities,
    state::State,
};

/// The outer error ends the call. The inner one is the guest's to handle.
type Answer<T> = wasmtime::Result<Result<T, wit::Failure>>;

impl State {
    /// Names the plugin and its call in a failure, which most plugins pass on as it is.
    fn could_not(&self, call: &str) -> impl FnOnce(Failure) -> wit::Failure {
        move |failure| {
            failure
                .during(format_args!("{} could not {call}", self.name))
                .into()
        }
    }

    fn capabilities(&mut self) -> wasmtime::Result<&mut Capabilities> {
        self.count_host_call()?;
        self.capabilities
            .as_mut()
            .ok_or_else(|| wasmtime::Error::msg("`describe` cannot call the host"))
    }
}

impl cluster::Host for State {
    async fn get(&mut self, object: wit::ObjectRef) -> Answer<Option<String>> {
        let found = self.capabilities()?.get(object).await;
        Ok(found.map_err(self.could_not("get an object")))
    }

    async fn find(
        &mut self,
        kind: wit::Kind,
        namespace: Option<String>,
        labels: Vec<(String, String)>,
    ) -> Answer<Vec<String>> {
        let capabilities = self.capabilities()?;
        let found = capabilities
            .list(kind.into(), namespace.as_deref(), labels)
            .await;

        Ok(found.map_err(self.could_not("list objects")))
    }
}

impl http::Host for State {
    async fn send(&mut self, request: http::HttpRequest) -> Answer<http::HttpResponse> {
        let capabilities = self.capabilities()?;
        let response = capabilities.send(request).await;
        if let Some(Unsent::Write(_)) = capabilities.usage.unsent {
            return Err(wasmtime::Error::msg("only a live run may write"));
        }
        Ok(response.map_err(self.could_not("send a request")))
    }
}

impl files::Host for State {
    async fn read(&mut self, path: String) -> Answer<Vec<u8>> {
        let contents = self.capabilities()?.read_file(path).await;
        Ok(contents.map_err(self.could_not("read a file")))
    }

    async fn entries(&mut self, path: String) -> Answer<Vec<String>> {
        let names = self.capabilities()?.read_folder(path).await;
        Ok(names.map_err(self.could_not("read a folder")))
    }
}

impl motifs::Host for State {
    async fn loaded(&mut self) -> wasmtime::Result<Vec<wit::Description>> {
        Ok(self.capabilities()?.motifs())
    }

    async fn render(
        &mut self,
        motif: String,
        instance: wit::Instance,
        inputs: String,
    ) -> Answer<wit::Plan> {
        let capabilities = self.capabilities()?;
        let plan = capabilities.render(&motif, instance.into(), &inputs).await;
        Ok(plan.map_err(Into::into))
    }
}
