//! Secrets, ConfigMaps and volumes.

use konsort_domain::{Failure, merge_patch};
use serde_json::{Value, json};

use super::{
    Builder,
    values::{filled, or},
};

impl Builder<'_> {
    pub(super) fn secret(&self) -> Value {
        let kind = or(&self.fields["type"], or(&self.source["type"], "Opaque"));
        json!({"type": kind, "data": self.source["data"], "stringData": self.fields["data"]})
    }

    pub(super) fn config_map(&self) -> Value {
        let mut data = self.source["data"].clone();
        if let Some(own) = self.fields.get("data") {
            merge_patch(&mut data, own);
        }

        json!({"data": data, "binaryData": self.source["binaryData"]})
    }

    pub(super) fn claim(&self) -> Result<Value, Failure> {
        let fields = self.fields;
        Ok(json!({"spec": {
            "accessModes": access_modes(fields),
            "resources": {"requests": {"storage": self.required(fields, "storage")?}},
            "storageClassName": self.storage_class("storageClassName", fields),
            "volumeMode": or(&fields["volumeMode"], "Filesystem"),
            "volumeName": filled(&fields["volumeName"]),
        }}))
    }

    /// A literal `""` asks for no class at all. A template that came out empty leaves the default one.
    pub(super) fn storage_class<'v>(&self, key: &str, holder: &'v Value) -> Option<&'v str> {
        let is_literally_empty = self
            .resource
            .fields
            .get(key)
            .constant()
            .is_some_and(|written| written == "");
        filled(&holder[key]).or(is_literally_empty.then_some(""))
    }

    pub(super) fn volume(&self) -> Result<Value, Failure> {
        let fields = self.fields;
        let csi = filled(&fields["csiDriver"])
            .map(|driver| json!({"driver": driver, "volumeHandle": fields["csiVolumeHandle"]}));
        Ok(json!({"spec": {
            "capacity": {"storage": self.required(fields, "capacity")?},
            "accessModes": access_modes(fields),
            "storageClassName": filled(&fields["storageClassName"]),
            "persistentVolumeReclaimPolicy": or(&fields["reclaimPolicy"], "Retain"),
            "hostPath": filled(&fields["hostPath"]).map(|path| json!({"path": path})),
            "csi": csi,
        }}))
    }
}

pub(super) fn access_modes(holder: &Value) -> Value {
    or(&holder["accessModes"], ["ReadWriteOnce"])
}
