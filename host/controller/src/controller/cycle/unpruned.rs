//! Kinds that an entry has dropped, until their last child has been pruned.
//!
//! Generated rights lose a kind together with the Katalog, so the host may no longer be able to see those children.

use konsort_cluster::{Condition, Error, Leftovers};
use konsort_domain::{Kind, Manifest};
use konsort_kordinator::Cause;

use super::Cycle;

const UNPRUNED: &str = "Unpruned";

impl Cycle<'_> {
    fn dropped_kinds(&self) -> Vec<Kind> {
        self.context.dropped_kinds(&self.controller.selection)
    }

    fn leftovers_of(&self, kind: &Kind) -> Leftovers {
        self.cluster
            .leftovers(kind, &self.controller.selection.kind)
    }

    /// Forgets the dropped kinds of which nothing is left.
    pub(super) async fn forget_pruned_kinds(&self) -> Result<(), Error> {
        let mut pruned = self.dropped_kinds();
        pruned.retain(|kind| self.leftovers_of(kind) == Leftovers::None);
        // A sharded replica sees only a part of the children.
        if pruned.is_empty() || self.context.sharding.is_some() {
            return Ok(());
        }

        let selection = &self.controller.selection;
        Box::pin(self.context.forget_kinds(selection, &pruned)).await?;
        if self.resource.condition(UNPRUNED).is_some() {
            self.controller.inbox.wake_all(Cause::Resync);
        }
        Ok(())
    }

    /// `Unpruned` while the children of a dropped kind cannot be seen, and its end once they can.
    pub(super) fn unpruned_condition(&self) -> Option<Condition> {
        let mut hidden = self.dropped_kinds();
        hidden.retain(|kind| self.leftovers_of(kind) == Leftovers::Forbidden);
        if hidden.is_empty() && self.resource.condition(UNPRUNED).is_none() {
            return None;
        }

        let names: Vec<_> = hidden.iter().map(|kind| kind.kind.as_str()).collect();
        Some(Condition {
            kind: UNPRUNED,
            holds: !hidden.is_empty(),
            reason: "Forbidden",
            message: format!(
                "the Katalog no longer makes any {}, and the host may not list those that are left. \
                 Let it list, watch and delete them, until this condition has gone",
                names.join(" or ")
            ),
        })
    }
}
