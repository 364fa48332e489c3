//! The real host.

use serde_json::Value;

use super::{
    all_json,
    convert::{error, plan},
    json,
    reconciler::konsort::plugin::{cluster, files, http, motifs, types::ObjectRef},
};
use crate::{About, HttpRequest, HttpResponse, Instance, Kind, Plan, Result, host::Host};

pub(super) struct Imports;

impl Host for Imports {
    fn get(&self, kind: &Kind, namespace: Option<&str>, name: &str) -> Result<Option<Value>> {
        let object = ObjectRef {
            kind: kind.clone().into(),
            namespace: namespace.map(Into::into),
            name: name.into(),
        };
        cluster::get(&object)
            .map_err(error)?
            .as_deref()
            .map(json)
            .transpose()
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
        all_json(&cluster::find(&kind.clone().into(), namespace, &labels).map_err(error)?)
    }

    fn http(
        &self,
        HttpRequest {
            method,
            url,
            headers,
            body,
        }: HttpRequest,
    ) -> Result<HttpResponse> {
        let response = http::send(&http::HttpRequest {
            method,
            url,
            headers,
            body,
        })
        .map_err(error)?;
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
        plan(motifs::render(motif, &instance.clone().into(), &inputs.to_string()).map_err(error)?)
    }
}
