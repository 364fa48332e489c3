//! Gathers what templates see. Only the roots that some template reads are built.

use std::sync::Arc;

use konsort_domain::{Failure, Mode, PlanSize, Request};
use konsort_katalog::model::{Binding, Logic, Part};
use konsort_template::Context;
use serde_json::{Map, Value};

use crate::{children, conditions::UNIQUE_ROOT, cross, draft::Draft, guards::Withheld, unique};

pub(crate) struct Contexts {
    /// The context of the `operatorBox` itself.
    pub base: Context,
    /// The CRs of `cross` that were not read.
    pub withheld: Withheld,
}

impl Contexts {
    pub async fn gather(logic: &Logic, request: &Request) -> Result<Self, Failure> {
        let mut base = Context::new(
            request.resource.clone(),
            logic.notes.clone(),
            request.now,
            request.mode == Mode::Offline,
        );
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
        Ok(Self { base, withheld })
    }

    /// Lets `.children` show what the plan lists, for status.
    pub async fn show_plan(
        &mut self,
        logic: &Logic,
        request: &Request,
        draft: &Draft<'_>,
    ) -> Result<(), Failure> {
        if logic.reads("children") {
            let children = children::view(logic, request, Some(draft)).await?;
            self.base = self.base.with("children", children);
        }
        Ok(())
    }

    /// The context inside a part, with its `.inputs`.
    pub fn of(&self, part: &Part) -> Result<Context, Failure> {
        self.bound(&part.bindings, &mut PlanSize::default())
    }

    /// The same, for a draft that will hold on to it.
    pub fn held(&self, part: &Part, size: &mut PlanSize) -> Result<Context, Failure> {
        self.bound(&part.bindings, size)
    }

    /// The context in which a part's import was written.
    pub fn around(&self, part: &Part) -> Result<Context, Failure> {
        let outer = part
            .bindings
            .split_last()
            .map_or(&[][..], |(_, outer)| outer);
        self.bound(outer, &mut PlanSize::default())
    }

    fn bound(&self, bindings: &[Arc<Binding>], size: &mut PlanSize) -> Result<Context, Failure> {
        let mut context = self.base.clone();
        for binding in bindings {
            let inputs = binding.with.fill(&context).map_err(|error| {
                Failure::permanent(format_args!("{}: with.{error}", binding.import))
            })?;
            size.add_value(&inputs)
                .map_err(|failure| failure.during(&binding.import))?;
            context = context.with("inputs", inputs);
        }
        Ok(context)
    }
}
