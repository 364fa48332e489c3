//! The type with which kube's `watcher` reads objects of any kind.

use std::borrow::Cow;

use kube::{
    api::{ApiResource, ObjectMeta},
    core::DynamicResourceScope,
};
use serde::{Deserialize, Deserializer, de::Error as _};
use serde_json::value::RawValue;

use crate::raw::Raw;

/// An object as it came. Any JSON will do, so one odd object cannot break its kind's watch.
#[derive(Clone, Debug)]
pub(crate) struct Wire<const METADATA: bool> {
    /// Only the resource version, which is all that `watcher` reads.
    meta: ObjectMeta,
    pub raw: Raw,
}

impl<'de, const METADATA: bool> Deserialize<'de> for Wire<METADATA> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json: Box<str> = Box::<RawValue>::deserialize(deserializer)?.into();
        let raw = Raw::new(json.into()).map_err(D::Error::custom)?;
        Ok(Self {
            meta: ObjectMeta {
                resource_version: raw.resource_version.clone(),
                ..ObjectMeta::default()
            },
            raw,
        })
    }
}

impl<const METADATA: bool> kube::Resource for Wire<METADATA> {
    type DynamicType = ApiResource;
    type Scope = DynamicResourceScope;

    fn kind(resource: &ApiResource) -> Cow<'_, str> {
        resource.kind.as_str().into()
    }

    fn group(resource: &ApiResource) -> Cow<'_, str> {
        resource.group.as_str().into()
    }

    fn version(resource: &ApiResource) -> Cow<'_, str> {
        resource.version.as_str().into()
    }

    fn plural(resource: &ApiResource) -> Cow<'_, str> {
        resource.plural.as_str().into()
    }

    fn metadata_api() -> bool {
        METADATA
    }

    fn meta(&self) -> &ObjectMeta {
        &self.meta
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.meta
    }
}
