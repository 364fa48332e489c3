//! Gathers what templates see. Only the roots that some template reads are built.

use std::sync::Arc;

use konsort_domain::{Event, Failure, Manifest, Mode, PlanSize, Request, marks};
use konsort_katalog::model::{Binding, Logic, MAX_FOR_EACH, Part};
use konsort_template::Context;
use serde_json::{Map, Value};

use crate::{
    children,
    conditions::{UNIQUE_ROOT, holds},
    cross,
    draft::Draft,
    enrich,
    for_each::Scope,
    guards::Withheld,
    lookup, remote_cross, unique,
};

/// One time that a part applies to a CR. An import's conditions and `forEach` say how many there are.
pub(crate) struct Application<'a> {
    /// With the part's `.inputs`.
    pub inside: Scope<'a>,
    /// Where its import was written.
    pub around: Context,
}

pub(crate) struct Contexts {
    /// The context of the `operatorBox` itself.
    pub base: Context,
    /// The objects of `cross` and `lookup` that were not read.
    pub withheld: Withheld,
    pub has_failed_call: bool,
    /// The roots that are not gathered, and so must outlast a new gathering.
    kept: Vec<(&'static str, Arc<Value>)>,
}

/// The CR and the request that made it, with nothing that must be read.
pub(crate) fn bare_context(logic: &Logic, request: &Request) -> Context {
    let context = Context::new(
        request.resource.clone(),
        logic.notes.clone(),
        request.now,
        request.mode == Mode::Offline,
    );
    if logic.reads("request")
        && let Some(Ok(intent)) = request
            .resource
            .annotation(marks::SERVE_INTENT)
            .map(str::parse::<Value>)
    {
        return context.with("request", intent);
    }
    context
}

impl Contexts {
    pub async fn gather(logic: &Logic, request: &Request) -> Result<Self, Failure> {
        let mut base = bare_context(logic, request);
        if ["status", "children", "metrics", "health"]
            .into_iter()
            .any(|root| logic.reads(root))
        {
            request.progress.note_read();
        }

        if logic.reads("metrics") || logic.reads("health") {
            let stats = request.reader.vitals(&logic.entry);
            base = base
                .with("metrics", stats["metrics"].clone())
                .with("health", stats["health"].clone());
        }

        if logic.reads("children") {
            base = base.with("children", children::view(logic, request, None).await?);
        }

        if !logic.unique_paths.is_empty() {
            base = base.with(UNIQUE_ROOT, unique::answers(logic, request, &base).await?);
        }

        let mut found = Map::new();
        let mut withheld = Withheld::default();
        for cross in &logic.cross {
            let other = cross::read(cross, &logic.namespaces, request, &base, &mut withheld)
                .await
                .map_err(|failure| failure.during(format_args!("cross {}", cross.alias)))?;
            found.insert(cross.alias.clone(), other);
            // A later selector may use an earlier result.
            base = base.with("cross", Value::Object(found.clone()));
        }

        // Another operator's outage must not hold a deletion up.
        let remote = logic
            .remote_cross
            .iter()
            .filter(|_| !request.resource.is_terminating());
        for cross in remote {
            let alias = &cross.call.name;
            let other = Box::pin(remote_cross::read(
                cross,
                logic,
                request,
                &base,
                &mut withheld,
            ))
            .await
            .map_err(|failure| failure.during(format_args!("cross {alias}")))?;
            found.insert(alias.clone(), other);
            base = base.with("cross", Value::Object(found.clone()));
        }

        let mut found = Map::new();
        for lookup in &logic.lookups {
            let object = lookup::read(lookup, logic, request, &base, &mut withheld)
                .await
                .map_err(|failure| failure.during(format_args!("lookup {}", lookup.alias)))?;
            found.insert(lookup.alias.clone(), object);
            base = base.with("lookup", Value::Object(found.clone()));
        }
        Ok(Self {
            base,
            withheld,
            has_failed_call: false,
            kept: Vec::new(),
        })
    }

    /// Gathers again, for a CR that has been changed.
    pub async fn gather_again(&mut self, logic: &Logic, request: &Request) -> Result<(), Failure> {
        Self {
            base: self.base,
            withheld: self.withheld,
            ..
        } = Self::gather(logic, request).await?;
        for (root, value) in &self.kept {
            self.base = self.base.with(root, value.clone());
        }
        Ok(())
    }

    /// Adds a root, or replaces it.
    pub fn keep(&mut self, root: &'static str, value: Value) {
        let value = Arc::new(value);
        self.base = self.base.with(root, value.clone());
        self.kept.retain(|(known, _)| *known != root);
        self.kept.push((root, value));
    }

    /// Lets `.children` show what the plan lists, for status.
    pub async fn show_plan(
        &mut self,
        logic: &Logic,
        request: &Request,
        draft: &Draft<'_>,
        events: &mut Vec<Event>,
    ) -> Result<(), Failure> {
        if !logic.reads("children") {
            return Ok(());
        }
        let children = children::view(logic, request, Some(draft)).await?;
        self.base = self.base.with("children", children);

        if !logic.enrich.is_empty() {
            // The children matter more than their description, so the reconcile goes on.
            match Box::pin(enrich::children(logic, request, &self.base)).await {
                Ok(enriched) => self.base = self.base.with("children", enriched),
                Err(failure) => {
                    tracing::warn!(error = failure.message, "the children were not enriched");
                    events.push(Event::warning("EnrichFailed", failure.message));
                }
            }
        }
        Ok(())
    }

    /// The context inside a part, with its `.inputs`, for each time that it applies.
    pub fn of(&self, part: &Part) -> Result<Vec<Context>, Failure> {
        let all = self.applications(part, &mut PlanSize::default())?;
        Ok(all.into_iter().map(|one| one.inside.context).collect())
    }

    /// Each time that a part applies. Their inputs are counted in `size`.
    pub fn applications<'a>(
        &self,
        part: &'a Part,
        size: &mut PlanSize,
    ) -> Result<Vec<Application<'a>>, Failure> {
        let mut all = vec![Application {
            inside: Scope::new(self.base.clone()),
            around: self.base.clone(),
        }];
        for binding in &part.bindings {
            all = bind(binding, &all, size).map_err(|failure| failure.during(&binding.import))?;
        }
        Ok(all)
    }
}

/// The applications of one import, within those of its importer.
fn bind<'a>(
    binding: &'a Binding,
    outer: &[Application<'a>],
    size: &mut PlanSize,
) -> Result<Vec<Application<'a>>, Failure> {
    let mut inner = Vec::new();
    let mut visited = 0;
    for importer in outer {
        let scopes = importer.inside.repeat(binding.for_each.as_ref())?;
        visited += scopes.len();
        if visited > MAX_FOR_EACH {
            return Err(Failure::permanent(format!(
                "forEach: with the imports around it, this is over the limit of {MAX_FOR_EACH} elements"
            )));
        }

        for Scope {
            context: around,
            positions,
        } in scopes
        {
            if !holds(&binding.when, &around)? {
                continue;
            }
            let inputs = binding
                .with
                .fill(&around)
                .map_err(|error| Failure::permanent(format_args!("with.{error}")))?;
            size.add_value(&inputs)?;
            let context = around.with("inputs", inputs);
            inner.push(Application {
                inside: Scope { context, positions },
                around,
            });
        }
    }
    Ok(inner)
}
