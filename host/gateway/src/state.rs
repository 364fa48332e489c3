//! What all requests share.

use std::sync::Arc;

use konsort_operator::Operator;

use crate::{oidc::Issuers, rate::Rates, secrets::Secrets};

pub(crate) struct State {
    pub operator: Arc<Operator>,
    pub secrets: Secrets,
    pub issuers: Issuers,
    pub rates: Rates,
}

impl State {
    pub fn new(operator: Arc<Operator>) -> Self {
        Self {
            operator,
            secrets: Secrets::default(),
            issuers: Issuers::default(),
            rates: Rates::default(),
        }
    }
}
