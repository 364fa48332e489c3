//! Motif imports, flattened into parts in merge order.

use std::{path::PathBuf, sync::Arc};

use konsort_domain::Motif;
use sha2::Digest;

use super::{
    Loader,
    inputs::Input,
    resources::{Phase, TypedResource},
};
use crate::{
    library::FoundMotif,
    model::{Binding, Block, CallStage, MotifPlugin, Part, Tree},
    node::{Node, Span},
    shape::documents::MOTIF,
};

/// The most Motifs that one `operatorBox` may bring in, nested ones included.
const MAX_IMPORTS: usize = 200;
const PLACEMENT_KEYS: [&str; 3] = ["external", "secretStore", "remote"];

pub(super) enum Imported {
    Yaml(PathBuf, Node),
    Plugin(Arc<dyn Motif>),
}

/// The parts so far, and what each has claimed.
#[derive(Default)]
pub(super) struct Imports {
    pub parts: Vec<Part>,
    /// A status path or an object, and the label of the import that has it.
    claims: Vec<(String, String)>,
    names: Vec<Name>,
    visited: usize,
}

/// What `after` calls an import.
struct Name {
    text: String,
    label: String,
    /// The label of the part that imports it.
    importer: String,
    is_typed_resource: bool,
}

impl Imports {
    /// The imports that a part can name: its own, and every typed resource so far.
    fn visible(&self, part: &str) -> impl Iterator<Item = &Name> {
        self.names
            .iter()
            .filter(move |name| name.importer == part || name.is_typed_resource)
    }

    pub fn names_within(&self, part: &str) -> impl Iterator<Item = &str> {
        self.visible(part).map(|name| name.text.as_str())
    }

    /// The labels of the imports that a part means by a name.
    pub fn named(&self, text: &str, part: &str) -> Vec<String> {
        let named = self.visible(part).filter(|name| name.text == text);
        named.map(|name| name.label.clone()).collect()
    }

    pub fn typed_resources(&self) -> Vec<TypedResource> {
        let mut usable = Vec::new();
        for plugin in self.parts.iter().filter_map(|part| part.plugin.as_ref()) {
            let motif = plugin.motif.description();
            if let Some(contract) = &motif.contract {
                usable.push((plugin.name.clone(), motif.name.clone(), contract.clone()));
            }
        }
        usable
    }
}

impl Loader<'_> {
    pub(super) fn import_source(&mut self, import: &Node) -> Option<Imported> {
        let written = import.get("motif")?;
        let mut reference = written.as_text().to_owned();
        if import.flag("oci") == Some(true) && !reference.starts_with("oci://") {
            reference = format!("oci://{}", reference.replace("@v", ":v"));
        }

        if let Some(version) = import.text("version") {
            let separator = if reference.starts_with("oci://") {
                ':'
            } else {
                '@'
            };
            reference += &format!("{separator}{version}");
        }

        match self.library.motif(&reference, &self.base(written.span)) {
            Ok(FoundMotif::Plugin(motif)) => {
                self.scope.digest.update(&motif.description().digest);
                Some(Imported::Plugin(motif))
            }
            Ok(FoundMotif::File(path)) => {
                let motif = self.document(&path, Some(written.span), &[("Motif", MOTIF)])?;
                self.scope.digest.update(motif.to_json().to_string());
                Some(Imported::Yaml(path, motif))
            }
            Err(error) => {
                self.error(written.span, error.to_string());
                None
            }
        }
    }

    /// Adds a list of imports. `outer` is the import that brought this list in, or the box.
    pub(super) fn imports(&mut self, imports: &[Node], outer: &Part, merge: &mut Imports) {
        for (at, import) in imports.iter().enumerate() {
            merge.visited += 1;
            if merge.visited > MAX_IMPORTS {
                self.error(
                    import.span,
                    format!("this is past the limit of {MAX_IMPORTS} imports for one entry"),
                );
                return;
            }

            let separator = if outer.label.is_empty() { "" } else { " → " };
            let part = |name: &str| Part {
                label: format!("{}{separator}imports[{at}] ({name})", outer.label),
                bindings: outer.bindings.clone(),
                ..Part::default()
            };

            let Some(source) = self.import_source(import) else {
                self.scope.lacks_import = true;
                continue;
            };
            let (own_name, is_typed_resource) = match &source {
                Imported::Plugin(motif) => (
                    motif.description().name.as_str(),
                    motif.description().contract.is_some(),
                ),
                Imported::Yaml(_, motif) => {
                    (motif.text("metadata.name").unwrap_or_default(), false)
                }
            };
            let part = part(own_name);
            let written = import.get("as").filter(|name| !self.is_template(name));
            let name = written.map_or(own_name, Node::as_text).to_owned();
            merge.names.push(Name {
                text: name.clone(),
                label: part.label.clone(),
                importer: outer.label.clone(),
                is_typed_resource,
            });

            let outer_loops = self.scope.loops.len();
            match source {
                Imported::Plugin(motif) => self.import_plugin(import, part, name, motif, merge),
                Imported::Yaml(path, motif) => {
                    self.while_importing(&path, Some(import.span), |loader| {
                        loader.import_yaml(import, part, &motif, merge)
                    });
                }
            }
            self.scope.loops.truncate(outer_loops);
        }
    }

    /// An import's `forEach` and conditions, with no inputs yet.
    fn binding_of(&mut self, import: &Node, part: &Part) -> Binding {
        Binding {
            import: part.label.clone(),
            for_each: self.for_each(import),
            when: self.conditions(import),
            with: Tree::Absent,
        }
    }

    fn import_plugin(
        &mut self,
        import: &Node,
        mut part: Part,
        name: String,
        motif: Arc<dyn Motif>,
        merge: &mut Imports,
    ) {
        let description = motif.description();
        let binding = self.binding_of(import, &part);
        let at = import.get("as").unwrap_or(import).span;
        let templated_name = match import.get("as") {
            Some(written) if self.is_template(written) => self.tree(written),
            _ => Tree::Absent,
        };
        if !templated_name.is_absent() && binding.for_each.is_none() && !part.is_repeated() {
            self.error(at, "`as` can be a template only under a `forEach`")
                .help("a resource's data is kept under its name, so a CR must not change that");
        }
        if let Err(error) = konsort_contract::check_name(&name) {
            self.error(at, error.to_string()).help("name it with `as`");
        }
        if templated_name.is_absent() {
            self.claim(
                format!("the resource name `{name}`"),
                &part.label,
                at,
                merge,
            );
        }

        if description.contract.is_none() {
            self.refuse_keys(import, &PLACEMENT_KEYS);
        }

        self.check_placement(import);
        let placement = Tree::Map(
            PLACEMENT_KEYS
                .map(|key| (key.into(), self.tree_at(import, key)))
                .into(),
        );
        let with = self.bind(
            import,
            "with",
            Input::of_schema(&description.inputs).as_deref(),
        );
        part.bindings.push(Arc::new(Binding { with, ..binding }));
        merge.parts.push(Part {
            plugin: Some(MotifPlugin {
                motif,
                name,
                templated_name,
                placement,
            }),
            ..part
        });
    }

    /// Whether `external`, `secretStore`, `remote` and `with` agree.
    fn check_placement(&mut self, import: &Node) {
        let may_be_external =
            import.get("external").is_some() && import.flag("external") != Some(false);
        if may_be_external && import.get("secretStore").is_none() {
            self.error(import.span, "an external resource needs a `secretStore`")
                .help("add `secretStore: {name: …}`");
        }

        if !may_be_external && let Some(remote) = import.get("remote") {
            self.error(
                remote.span,
                "`remote` is set, but this resource is never external",
            )
            .help("add `external: true`");
        }

        if import.flag("external") == Some(true)
            && let Some(sizing) = import.get("with")
            && !sizing.pairs().is_empty()
        {
            self.error(
                sizing.span,
                "an external resource runs nothing, so it takes no sizing",
            )
            .help("remove `with`");
        }
    }

    fn import_yaml(&mut self, import: &Node, mut part: Part, motif: &Node, merge: &mut Imports) {
        self.refuse_keys(import, &PLACEMENT_KEYS);
        if let Some(name) = import.get("as").filter(|name| self.is_template(name)) {
            self.error(
                name.span,
                "a Motif's `as` is only its name in `after`, so it cannot be a template",
            )
            .help("pass the name as an input");
        }
        let binding = self.binding_of(import, &part);
        for key in ["notes", "profiles"]
            .into_iter()
            .filter(|key| motif.get(key).is_some())
        {
            self.warn(
                import.span,
                format!("a Motif's `{key}` are not taken from an entry's `imports`"),
            )
            .help("also list it under `spec.imports`");
        }

        let inputs: Vec<_> = motif
            .list("inputs")
            .iter()
            .filter_map(Input::of_motif)
            .collect();
        for default in inputs
            .iter()
            .filter(|input| input.required)
            .filter_map(|input| input.default)
        {
            self.error(default.span, "a required input cannot have a default")
                .help("remove one of the two");
        }

        let Tree::Map(mut bound) = self.bind(import, "with", Some(&inputs)) else {
            return;
        };

        self.bind_defaults(import, &inputs, &mut bound);
        part.bindings.push(Arc::new(Binding {
            with: Tree::Map(bound),
            ..binding
        }));

        let casts = inputs.iter().map(|input| (input.name.into(), input.cast));
        let outer_inputs = self.scope.inputs.replace(casts.collect());
        self.imports(motif.list("imports"), &part, merge);

        let usable = merge.typed_resources();
        let on_create = motif.get("resources.onCreate");
        let on_reconcile = motif.get("resources");
        part.resources = self.resources(on_create, Phase::Create, "resources.onCreate", &usable);
        part.resources
            .extend(self.resources(on_reconcile, Phase::Reconcile, "resources", &usable));
        self.link(&mut part, merge);
        for phase in [on_reconcile, on_create] {
            self.calls(phase, CallStage::Objects, &mut part);
        }
        part.status = self.status_fields(motif);
        part.conditions = self.status_conditions(motif);
        if let Some(admission) = motif.get("admission") {
            self.admission(admission, &mut part);
        }

        self.scope.inputs = outer_inputs;

        let phases: Vec<_> = on_create.into_iter().chain(on_reconcile).collect();
        self.warn_of_rotation_over_data(&phases);
        if part.is_repeated() && !(part.status.is_empty() && part.conditions.is_empty()) {
            self.warn(
                import.span,
                "every element of this `forEach` writes the same status, so the last one wins",
            )
            .help("write the status in the `operatorBox`");
        }

        // Two imports that exclude each other may well make the same things.
        if !part.is_conditional() {
            let paths = part
                .status
                .iter()
                .map(|field| format!("the status path `{}`", field.path));
            let objects = phases.iter().flat_map(|phase| unconditional_objects(phase));
            for claimed in paths.chain(objects) {
                self.claim(claimed, &part.label, import.span, merge);
            }
        }
        merge.parts.push(part);
    }

    fn refuse_keys(&mut self, import: &Node, keys: &[&str]) {
        for pair in import
            .pairs()
            .iter()
            .filter(|pair| keys.contains(&pair.key.as_str()))
        {
            self.error(
                pair.key_span,
                format!(
                    "`{}` is only for a resource type, such as `database`",
                    pair.key
                ),
            )
            .help("remove it");
        }
    }

    fn claim(&mut self, what: String, label: &str, span: Span, merge: &mut Imports) {
        match merge
            .claims
            .iter()
            .find(|(claimed, by)| *claimed == what && by != label)
        {
            Some((_, first)) => self
                .error(span, format!("{what} comes from both {first} and {label}"))
                .help("give each import its own"),
            None => merge.claims.push((what, label.into())),
        }
    }
}

/// The objects that a Motif plans whatever its inputs and the CR are. Other clashes show in a reconcile.
fn unconditional_objects(phase: &Node) -> Vec<String> {
    const CONDITIONAL_KEYS: [&str; 5] = ["when", "or", "anyOf", "forEach", "toNamespaces"];

    let mut objects = Vec::new();
    for &(block, key, kind, suffix) in Block::ALL {
        for item in phase.list(key) {
            let is_conditional = CONDITIONAL_KEYS.iter().any(|key| item.get(key).is_some());
            if block == Block::Custom || is_conditional {
                continue;
            }

            let mut object = match item.text("name") {
                Some(name) => format!("the {kind} `{name}`"),
                None => format!("the {kind} `{{{{ .metadata.name }}}}{suffix}`"),
            };
            if let Some(namespace) = item.text("namespace") {
                object += &format!(" in `{namespace}`");
            }
            if !object.contains("inputs") {
                objects.push(object);
            }
        }
    }
    objects
}
