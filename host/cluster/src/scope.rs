//! Which CRs' children a host caches, when it does not hold every shard.

use konsort_domain::{Slot, Slots, marks};

use crate::raw::Raw;

/// The slots whose children are cached.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Scope {
    pub slots: Slots,
    /// How often a shard has been taken over. Each time, what its last holder wrote must be listed.
    pub takeovers: u64,
}

/// What a watch does when the [`Scope`] changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scoping {
    /// Nothing.
    Unaffected,
    /// It sees everything, and lists again at a takeover.
    Relisted,
    /// It sees only the children of the scope's slots.
    Narrowed,
}

impl Scoping {
    pub fn must_restart(self, old: Scope, new: Scope) -> bool {
        match self {
            Self::Unaffected => false,
            Self::Relisted => old.takeovers != new.takeovers,
            Self::Narrowed => old != new,
        }
    }
}

impl Scope {
    /// `notin` also lets through the children that have no such label, so none has to be given one.
    pub fn selector(self) -> Option<String> {
        let others: Vec<_> = self.slots.others().map(|slot| slot.to_string()).collect();
        (!others.is_empty()).then(|| format!("{} notin ({})", marks::SLOT, others.join(",")))
    }

    /// Sorts out the children that the selector could not.
    pub fn includes(self, child: &Raw) -> bool {
        self.slots == Slots::ALL
            || child
                .owner_mark()
                .is_some_and(|mark| self.slots.contains(Slot::of(&mark)))
    }
}
