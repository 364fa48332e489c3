//! Where validation and mutation rules run.

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Stage {
    Reconcile,
    Webhook,
}

impl Stage {
    /// A rule with `fires: {reconcile: false}` runs only in a webhook.
    pub fn runs(self, on_reconcile: bool) -> bool {
        on_reconcile || self == Self::Webhook
    }
}
