//! Answers the reviews of deletion protection and namespace protection.

use konsort_domain::{Manifest, marks};
use konsort_katalog::model::DeletionLabel;
use konsort_revision::Revision;
use kube::core::admission::AdmissionResponse;
use serde_json::{Value, json};

use crate::{configuration::definition_name, review::parse};

/// Refuses what the Katalog's `security` forbids.
pub fn protect(review: &Value, revision: &Revision) -> Value {
    let response = match parse(review) {
        Err(error) => AdmissionResponse::invalid(error),
        Ok(admission) => {
            let allowed = AdmissionResponse::from(&admission);
            match objection(
                &json!(admission.old_object),
                &json!(admission.object),
                revision,
            ) {
                Some(message) => {
                    let mut denial = allowed.deny(message);
                    denial.result.code = 403;
                    denial
                }
                None => allowed,
            }
        }
    };
    json!(response.into_review())
}

fn is_protected(resource: &Value) -> bool {
    resource.label(marks::DELETION_PROTECTION) == Some("true")
}

/// Why an object may not go from `old` to `new`. Where it does not exist, it is null.
fn objection(old: &Value, new: &Value, revision: &Revision) -> Option<String> {
    let katalog = &revision.name;
    if new.is_null()
        && old
            .id()
            .is("apiextensions.k8s.io", "CustomResourceDefinition")
    {
        let mut entries = revision.programs.iter().map(|program| &program.entry);
        entries.find(|entry| entry.protection.keeps_crd && definition_name(entry) == old.name())?;
        return Some(format!(
            "the Katalog {katalog} protects this CRD; set `protectCRD: false` there first"
        ));
    }

    let resource = if new.is_null() { old } else { new };
    let entry = &revision.program_for(resource)?.entry;
    let loses_protection = is_protected(old) && !is_protected(new) && !old.is_terminating();
    match entry
        .protection
        .keeps_resources
        .filter(|_| loses_protection)
    {
        Some(DeletionLabel::Strict) => {
            return Some(format!(
                "the Katalog {katalog} protects this CR from deletion; turn its `strictMode` off first"
            ));
        }
        Some(DeletionLabel::Removable) if new.is_null() => {
            return Some(format!(
                "this CR is protected from deletion; remove its label {} first",
                marks::DELETION_PROTECTION
            ));
        }
        _ => {}
    }

    // A CR that is there already must be able to lose its protection, and go.
    let namespace = new
        .namespace()
        .filter(|_| entry.protection.guards_namespaces && !loses_protection)?;
    let is_barred = entry.logic_of(new).namespaces.bars(namespace);
    is_barred
        .then(|| format!("the Katalog {katalog} bars this kind from the namespace {namespace}"))
}
