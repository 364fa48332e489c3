//! The functions that a reconciler imports. Each counts the call, and passes it to its [`Capabilities`].

use crate::{
    bindings::{cluster, files, http, motifs, types as wit},
    capabilities::Capabilities,
    state::State,
};

/// The outer error ends the call. The inner one is the guest's to handle.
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
        let found = self.capabilities()?.get(object).await;
        Ok(found.map_err(Into::into))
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

        Ok(found.map_err(Into::into))
    }
}

impl http::Host for State {
    async fn send(&mut self, request: http::HttpRequest) -> Answer<http::HttpResponse> {
        let response = self.capabilities()?.send(request).await;
        Ok(response.map_err(Into::into))
    }
}

impl files::Host for State {
    async fn read(&mut self, path: String) -> Answer<Vec<u8>> {
        let contents = self.capabilities()?.read_file(path).await;
        Ok(contents.map_err(Into::into))
    }

    async fn entries(&mut self, path: String) -> Answer<Vec<String>> {
        let names = self.capabilities()?.read_folder(path).await;
        Ok(names.map_err(Into::into))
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
