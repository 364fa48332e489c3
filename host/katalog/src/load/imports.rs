//! Motif imports, flattened into parts in merge order.

use std::{path::PathBuf, sync::Arc};

use konsort_domain::{Manifest, Motif};
use serde_json::Value;
use sha2::Digest;

use super::{Loader, resources::Usable};
use crate::{
    FoundMotif,
    model::{Binding, Block, Cast, MotifPlugin, Part, Tree},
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

/// An input that a Motif of either sort declares.
pub(super) struct Input<'a> {
    name: &'a str,
    cast: Cast,
    required: bool,
    default: Option<&'a Node>,
}

impl<'a> Input<'a> {
    fn of_motif(node: &'a Node) -> Option<Self> {
        let cast = node.text("type").map_or(Cast::Input, Cast::named);
        Some(Self {
            name: node.text("name")?,
            cast,
            required: node.flag("required") == Some(true),
            default: node.get("default"),
        })
    }

    /// The properties of a plugin's JSON Schema, if it lists any. The plugin applies its own defaults.
    pub(super) fn of_schema(schema: &'a Value) -> Option<Vec<Self>> {
        let input = |(name, property): (&'a String, &'a Value)| {
            let types = property["type"]
                .items()
                .iter()
                .chain([&property["type"]])
                .filter_map(Value::as_str);
            let cast = match types.filter(|&name| name != "null").collect::<Vec<_>>()[..] {
                [name] => Cast::named(name),
                _ => Cast::Exact,
            };
            Self {
                name,
                cast,
                required: schema["required"].items().iter().any(|key| key == name),
                default: None,
            }
        };
        Some(
            schema["properties"]
                .as_object()?
                .iter()
                .map(input)
                .collect(),
        )
    }
}

/// The parts so far, and what each has claimed.
#[derive(Default)]
pub(super) struct Merge {
    pub parts: Vec<Part>,
    /// A status path or an object, and the label of the import that has it.
    claims: Vec<(String, String)>,
    visited: usize,
}

impl Merge {
    pub fn usable(&self) -> Vec<Usable> {
        let plugins = self
            .parts
            .iter()
            .filter_map(|part| part.plugin.as_ref())
            .map(|plugin| (&plugin.name, plugin.motif.description()));
        plugins
            .filter_map(|(name, motif)| {
                Some((name.clone(), motif.name.clone(), motif.contract.clone()?))
            })
            .collect()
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
            reference += &format!(
                "{}{version}",
                if reference.starts_with("oci://") {
                    ':'
                } else {
                    '@'
                }
            );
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
    pub(super) fn imports(&mut self, imports: &[Node], outer: &Part, merge: &mut Merge) {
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
            match self.import_source(import) {
                Some(Imported::Plugin(motif)) => {
                    self.import_plugin(import, part(&motif.description().name), motif, merge)
                }
                Some(Imported::Yaml(path, motif)) => {
                    let part = part(motif.text("metadata.name").unwrap_or_default());
                    self.within(&path, Some(import.span), |loader| {
                        loader.import_yaml(import, part, &motif, merge)
                    });
                }
                None => {}
            }
        }
    }

    fn import_plugin(
        &mut self,
        import: &Node,
        mut part: Part,
        motif: Arc<dyn Motif>,
        merge: &mut Merge,
    ) {
        let description = motif.description();
        let name = import.text("as").unwrap_or(&description.name).to_owned();
        let at = import.get("as").unwrap_or(import).span;
        if let Err(error) = konsort_contract::check_name(&name) {
            self.error(at, error.to_string()).help("name it with `as`");
        }
        self.claim(
            format!("the resource name `{name}`"),
            &part.label,
            at,
            merge,
        );
        if description.contract.is_none() {
            self.refuse_keys(import, &PLACEMENT_KEYS);
        }
        let may_be_external =
            import.get("external").is_some() && import.flag("external") != Some(false);
        match (
            may_be_external,
            import.get("secretStore"),
            import.get("remote"),
        ) {
            (true, None, _) => self
                .error(import.span, "an external resource needs a `secretStore`")
                .help("add `secretStore: {name: …}`"),
            (false, _, Some(remote)) => self
                .error(
                    remote.span,
                    "`remote` is set, but this resource is never external",
                )
                .help("add `external: true`"),
            _ => {}
        }
        if let Some(sizing) = import
            .get("with")
            .filter(|with| import.flag("external") == Some(true) && !with.pairs().is_empty())
        {
            self.error(
                sizing.span,
                "an external resource runs nothing, so it takes no sizing",
            )
            .help("remove `with`");
        }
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
        part.bindings.push(Arc::new(Binding {
            import: part.label.clone(),
            with,
        }));
        merge.parts.push(Part {
            plugin: Some(MotifPlugin {
                motif,
                name,
                placement,
            }),
            ..part
        });
    }

    fn import_yaml(&mut self, import: &Node, mut part: Part, motif: &Node, merge: &mut Merge) {
        self.refuse_keys(import, &["as", "external", "secretStore", "remote"]);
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
        for input in inputs.iter().filter(|input| {
            import
                .pairs_at("with")
                .iter()
                .all(|pair| pair.key != input.name)
        }) {
            let unset = || Tree::Constant(input.cast.apply(Value::Null).unwrap_or_default());
            bound.push((
                input.name.into(),
                input
                    .default
                    .map_or_else(unset, |default| self.binding(default, input.cast)),
            ));
        }
        part.bindings.push(Arc::new(Binding {
            import: part.label.clone(),
            with: Tree::Map(bound),
        }));

        let outer_inputs = self.scope.inputs.replace(
            inputs
                .iter()
                .map(|input| (input.name.into(), input.cast))
                .collect(),
        );
        self.imports(motif.list("imports"), &part, merge);
        let (on_create, on_reconcile) = (motif.get("resources.onCreate"), motif.get("resources"));
        part.resources = self.resources(on_create, "resources.onCreate", &merge.usable());
        part.resources
            .extend(self.resources(on_reconcile, "resources", &merge.usable()));
        part.status = self.status_fields(motif);
        motif
            .get("admission")
            .inspect(|admission| self.admission(admission, &mut part));
        self.scope.inputs = outer_inputs;

        let phases: Vec<_> = on_create.into_iter().chain(on_reconcile).collect();
        self.warn_of_rotation_over_data(&phases);
        for field in &part.status {
            self.claim(
                format!("the status path `{}`", field.path),
                &part.label,
                import.span,
                merge,
            );
        }
        for object in phases.iter().flat_map(|phase| certain_objects(phase)) {
            self.claim(object, &part.label, import.span, merge);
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

    fn claim(&mut self, what: String, label: &str, span: Span, merge: &mut Merge) {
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

    /// The map under `key`, checked against the `declared` inputs, with each value cast to its type.
    pub(super) fn bind(&mut self, holder: &Node, key: &str, declared: Option<&[Input]>) -> Tree {
        let given = holder.pairs_at(key);
        let Some(declared) = declared else {
            return holder
                .get(key)
                .map_or(Tree::Map(Vec::new()), |node| self.tree(node));
        };
        let mut bound = Vec::new();
        for pair in given {
            match declared.iter().find(|input| input.name == pair.key) {
                Some(input) => {
                    bound.push((pair.key.clone(), self.binding(&pair.value, input.cast)))
                }
                None => self
                    .error(pair.key_span, format!("unknown input `{}`", pair.key))
                    .suggest(&pair.key, declared.iter().map(|input| input.name)),
            }
        }
        for input in declared
            .iter()
            .filter(|input| input.required && given.iter().all(|pair| pair.key != input.name))
        {
            self.error(
                holder.span,
                format!("the required input `{}` is missing", input.name),
            )
            .help(format!("add it under `{key}`"));
        }
        Tree::Map(bound)
    }

    fn binding(&mut self, node: &Node, cast: Cast) -> Tree {
        match self.loose(node) {
            Tree::Template(template, _) => Tree::Template(template, cast),
            Tree::Constant(value) => {
                cast.apply(value)
                    .map(Tree::Constant)
                    .unwrap_or_else(|message| {
                        self.error(node.span, message);
                        Tree::Absent
                    })
            }
            tree if matches!(cast, Cast::Text | Cast::Int | Cast::Float | Cast::Bool) => {
                self.error(
                    node.span,
                    format!("expected {cast}, found {}", node.describe()),
                );
                tree
            }
            tree => tree,
        }
    }
}

/// The objects that a Motif plans whatever its inputs and the CR are. Other clashes show in a reconcile.
fn certain_objects(phase: &Node) -> impl Iterator<Item = String> {
    let entries = Block::ALL.iter().flat_map(|&(_, key, kind, suffix)| {
        phase.list(key).iter().map(move |node| (node, kind, suffix))
    });
    entries
        .filter(|(node, kind, _)| {
            !kind.is_empty()
                && ["when", "or", "anyOf", "forEach", "toNamespaces"]
                    .iter()
                    .all(|key| node.get(key).is_none())
        })
        .filter_map(|(node, kind, suffix)| {
            let name = node
                .text("name")
                .map_or_else(|| format!("{{{{ .metadata.name }}}}{suffix}"), Into::into);
            let place = node
                .text("namespace")
                .map(|namespace| format!(" in `{namespace}`"))
                .unwrap_or_default();
            Some(format!("the {kind} `{name}`{place}")).filter(|object| !object.contains("inputs"))
        })
}
