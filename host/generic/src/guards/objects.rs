//! Keeps objects out of barred namespaces, and what is in those out of objects.

use konsort_domain::{Failure, Manifest, ObjectId, Planned, Policy};
use konsort_katalog::model::{Block, Resource, Tree};
use serde_json::Value;

use crate::{
    build::{self, filled},
    draft::{Draft, Item},
};

impl Draft<'_> {
    /// Whether an object may be planned where it is. One that may not is recorded as withheld.
    pub fn admit(&mut self, id: &ObjectId, resource: Option<&Resource>) -> Result<bool, Failure> {
        let Some(namespace) = self.barred_namespace_of(id) else {
            return Ok(true);
        };

        self.check_count()?;
        if resource.is_some_and(|resource| is_written(resource, namespace)) {
            self.size.add_text(&id.name)?;
            self.withheld.add_literal(id);
        } else {
            self.withheld.add(id);
        }
        Ok(false)
    }

    /// Of the objects that an item would make, those that it may.
    pub fn admit_all(
        &mut self,
        resource: &Resource,
        fields: &Value,
        stubs: Vec<Value>,
    ) -> Result<Vec<Value>, Failure> {
        let reference = self.barred_reference(resource, fields);

        let mut admitted = Vec::new();
        for stub in stubs {
            let id = stub.id();
            if let Some((key, namespace)) = reference {
                self.check_count()?;
                self.withheld
                    .add(format_args!("{id}, whose `{key}` names {namespace}"));
            } else if self.admit(&id, Some(resource))? {
                admitted.push(stub);
            }
        }
        Ok(admitted)
    }

    fn barred_namespace_of<'i>(&self, id: &'i ObjectId) -> Option<&'i str> {
        let namespace = if id.is("", "Namespace") {
            Some(id.name.as_str())
        } else {
            id.namespace.as_deref()
        };
        namespace.filter(|namespace| self.logic.namespaces.bars(namespace))
    }

    /// A barred namespace that a template has told an item to copy from or to give rights to, and the key that did.
    fn barred_reference<'f>(
        &self,
        resource: &Resource,
        fields: &'f Value,
    ) -> Option<(&'static str, &'f str)> {
        let barred = |written: &Tree, value: &'f Value| {
            let namespace = filled(value)?;
            let is_template = matches!(written, Tree::Template(..));
            (is_template && self.logic.namespaces.bars(namespace)).then_some(namespace)
        };

        let key = "fromNamespace";
        if let Some(namespace) = barred(resource.fields.get(key), &fields[key]) {
            return Some((key, namespace));
        }

        if let Tree::List(subjects) = resource.fields.get("subjects") {
            for (written, subject) in subjects.iter().zip(fields["subjects"].items()) {
                if let Some(namespace) = barred(written.get("namespace"), &subject["namespace"]) {
                    return Some(("subjects", namespace));
                }
            }
        }
        None
    }

    /// Keeps the children that would be pruned only because something was withheld.
    pub fn spare_children(&mut self) {
        if self.withheld.count() == 0 {
            return;
        }

        for child in self.request.children() {
            let id = &child.id;
            let is_spared = self.withheld.spares(id) || self.barred_namespace_of(id).is_some();
            if is_spared && self.position(id).is_none() {
                let stub = build::stub(&child.unpack().kind(), id.namespace.as_deref(), &id.name);
                let planned = Planned::new(stub, Policy::Keep);
                self.append(Item::unlisted(planned, self.logic.parts.len()));
            }
        }
    }
}

/// Whether an item has this namespace as plain text, rather than from a template.
fn is_written(resource: &Resource, namespace: &str) -> bool {
    let fields = &resource.fields;
    let is_it = |tree: &Tree| matches!(tree, Tree::Constant(value) if value == namespace);

    match fields.get("toNamespaces") {
        Tree::List(listed) => listed.iter().any(is_it),
        Tree::Absent if resource.block == Block::Namespace => is_it(fields.get("name")),
        Tree::Absent => {
            is_it(fields.get("namespace")) || is_it(fields.get("metadata").get("namespace"))
        }
        _ => false,
    }
}
