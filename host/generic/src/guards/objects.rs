//! Keeps objects out of barred namespaces, and what is in those out of objects.

use konsort_domain::{Failure, Manifest, ObjectId, Planned, Policy};
use konsort_katalog::model::{Block, Resource, Tree};
use serde_json::{Value, json};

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
        let guard = &self.logic.namespaces;
        let key = "fromNamespace";
        if let Some(namespace) = filled(&fields[key])
            && matches!(resource.fields.get(key), Tree::Template(..))
            && guard.bars(namespace)
        {
            return Some((key, namespace));
        }

        let lists = [
            (resource.fields.get("subjects"), &fields["subjects"]),
            (
                resource.fields.get("patch").get("subjects"),
                &fields["patch"]["subjects"],
            ),
        ];
        for (written, subjects) in lists {
            for namespace in subjects.items().iter().flat_map(namespaces_of) {
                if guard.bars(namespace) && !is_subject_written(written, namespace) {
                    return Some(("subjects", namespace));
                }
            }
        }
        None
    }

    /// Keeps the children that would be pruned only because something was withheld.
    pub fn spare_children(&mut self) {
        if !self.withheld.spares_any() {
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

/// The namespaces that a binding's subject is in. A user or a group can name service accounts too.
fn namespaces_of(subject: &Value) -> impl Iterator<Item = &str> {
    let mut steps = subject["name"].text().split(':');
    let in_name = match (steps.next(), steps.next()) {
        (Some("system"), Some("serviceaccount" | "serviceaccounts")) => steps.next(),
        _ => None,
    };
    filled(&subject["namespace"]).into_iter().chain(in_name)
}

/// Whether one of the subjects has this namespace as plain text.
fn is_subject_written(subjects: &Tree, namespace: &str) -> bool {
    subjects.items().iter().any(|subject| {
        let plain = json!({"name": subject.get("name").constant(), "namespace": subject.get("namespace").constant()});
        namespaces_of(&plain).any(|written| written == namespace)
    })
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
