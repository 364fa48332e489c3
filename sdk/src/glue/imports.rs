//! The real host.

use serde_json::Value;

use super::{
    bindings::reconciler::konsort::plugin::{cluster, files, http, motifs, types::ObjectRef},
    convert::{all_json, error, json, plan},
};
use crate::{
    about::{About, Kind},
    error::Result,
    host::{Host, HttpRequest, HttpResponse},
    instance::Instance,
    plan::Plan,
};

pub(super) struct Imports;

impl Host for Imports {
    fn get(&self, kind: &Kind, namespace: Option<&str>, name: &str) -> Result<Option<Value>> {
        let object = ObjectRef {
            kind: kind.clone().into(),
            namespace: namespace.map(Into::into),
            name: name.into(),
        };
        let found = cluster::get(&object).map_err(error)?;
        found.as_deref().map(json).transpose()
    }

    fn list(
        &self,
        kind: &Kind,
        namespace: Option<&str>,
        labels: &[(&str, &str)],
    ) -> Result<Vec<Value>> {
        let labels: Vec<_> = labels
            .iter()
            .map(|&(key, value)| (key.into(), value.into()))
            .collect();
        let found = cluster::find(&kind.clone().into(), namespace, &labels).map_err(error)?;
        all_json(&found)
    }

    fn http(&self, request: HttpRequest) -> Result<HttpResponse> {
        let request = http::HttpRequest {
            method: request.method,
            url: request.url,
            headers: request.headers,
            body: request.body,
        };
        let response = http::send(&request).map_err(error)?;

        Ok(HttpResponse {
            status: response.status,
            headers: response.headers,
            body: response.body,
        })
    }

    fn read_file(&self, path: &str) -> Result<Vec<u8>> {
        files::read(path).map_err(error)
    }

    fn read_folder(&self, path: &str) -> Result<Vec<String>> {
        files::entries(path).map_err(error)
    }

    fn motifs(&self) -> Vec<About> {
        motifs::loaded().into_iter().map(Into::into).collect()
    }

    fn render(&self, motif: &str, instance: &Instance, inputs: &Value) -> Result<Plan> {
        let rendered = motifs::render(motif, &instance.clone().into(), &inputs.to_string());
        plan(rendered.map_err(error)?)
    }
}
