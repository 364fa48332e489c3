//! Switches a pool between its two sizes.

use tokio::time::Instant;

use crate::Autoscale;

#[derive(Default)]
pub(crate) struct Scaler {
    pub active: bool,
    pub next_check: Option<Instant>,
    false_since: Option<Instant>,
}

impl Scaler {
    /// Takes the result of a check. Growing is immediate; shrinking waits out the cooldown.
    pub fn update(&mut self, triggered: bool, autoscale: &Autoscale, now: Instant) {
        self.next_check = Some(now + autoscale.interval);
        if triggered {
            (self.active, self.false_since) = (true, None);
        } else if now >= *self.false_since.get_or_insert(now) + autoscale.cooldown {
            self.active = false;
        }
    }
}
