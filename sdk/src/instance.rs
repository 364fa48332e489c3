//! Where a motif is used, and what its objects are called.

/// One use of a motif.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Instance {
    /// The stem of its objects' names.
    pub name: String,
    /// The namespace of its objects.
    pub namespace: String,
    /// The system that it is part of. In a Katalog, that is the CR's name.
    pub system: String,
    /// Its name within that system: an import's `as`.
    pub resource: String,
}

impl Instance {
    /// The instance `<system>-<resource>`.
    pub fn new(system: &str, resource: &str, namespace: &str) -> Self {
        Self {
            name: konsort_contract::instance_name(system, resource),
            namespace: namespace.into(),
            system: system.into(),
            resource: resource.into(),
        }
    }

    /// The same instance under another name.
    #[must_use]
    pub fn named(self, name: &str) -> Self {
        Self {
            name: name.into(),
            ..self
        }
    }

    /// The name of its connection Secret.
    pub fn secret_name(&self) -> String {
        konsort_contract::secret_name(&self.name)
    }

    /// The DNS name of a Service that is named after it.
    pub fn host(&self) -> String {
        format!("{}.{}.svc", self.name, self.namespace)
    }
}
