//! `rollout`: how a change goes live.

use std::time::Duration;

use super::Loader;
use crate::{model::Rollout, node::Node};

const DEFAULT_BAKE: Duration = Duration::from_secs(300);

impl Loader<'_> {
    pub(super) fn rollout(&mut self, node: &Node) -> Rollout {
        let canary = node.get("canary");
        if canary.is_none()
            && let Some(bake) = node.get("bake")
        {
            self.error(bake.span, "`bake` is how long a canary runs")
                .help("add `canary: 10%`");
        }

        let percent = canary.and_then(|canary| self.share(canary));
        let bake = node.duration("bake").unwrap_or(DEFAULT_BAKE);
        Rollout {
            max_deletes: node.count("maxDeletes"),
            accept: node.text("accept").map(Into::into),
            canary: percent.map(|percent| (percent, bake)),
        }
    }

    /// A percentage from 1 to 100.
    fn share(&mut self, node: &Node) -> Option<u8> {
        if let Some(number) = node.as_text().strip_suffix('%')
            && let Ok(percent @ 1..=100) = number.trim().parse()
        {
            return Some(percent);
        }

        let message = format!(
            "expected a share from 1% to 100%, found {}",
            node.describe()
        );
        self.error(node.span, message);
        None
    }
}
