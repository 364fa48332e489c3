//! The parameters and the form of a page.

use std::collections::HashMap;

use serde_json::{Value, json};

use crate::refusal::Refusal;

const DEFAULT_LIMIT: usize = 100;
const MAX_LIMIT: usize = 1000;

pub(crate) type Parameters = HashMap<String, String>;

pub(crate) struct Paging {
    pub limit: usize,
    pub offset: usize,
}

impl Paging {
    pub fn of(query: &Parameters) -> Result<Self, Refusal> {
        let number = |key: &str| {
            let parsed = query.get(key).map(|text| text.parse::<usize>()).transpose();
            parsed.map_err(|_| Refusal::bad_request(format_args!("`{key}` must be a whole number")))
        };
        Ok(Self {
            limit: number("limit")?
                .filter(|&limit| limit > 0)
                .unwrap_or(DEFAULT_LIMIT)
                .min(MAX_LIMIT),
            offset: number("offset")?.unwrap_or(0),
        })
    }

    pub fn page(&self, total: usize, items: Vec<Value>, next: Option<String>) -> Value {
        let mut page =
            json!({"total": total, "limit": self.limit, "offset": self.offset, "items": items});
        if let Some(next) = next {
            page["continue"] = next.into();
        }
        page
    }
}
