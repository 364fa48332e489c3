//! `rollout`: how a change goes live.

use std::time::Duration;

use super::Loader;
use crate::{
    model::{Amount, Rollout, Steps},
    node::Node,
};

const DEFAULT_BAKE: Duration = Duration::from_secs(300);
const DEFAULT_DEADLINE: Duration = Duration::from_secs(600);
const ALL: Amount = Amount::Percent(100);

impl Loader<'_> {
    pub(super) fn rollout(&mut self, node: &Node) -> Rollout {
        let mut rollout = Rollout {
            max_deletes: node.count("maxDeletes"),
            accept: node.text("accept").map(Into::into),
            ..Rollout::default()
        };
        let bake = node.duration("bake").unwrap_or(DEFAULT_BAKE);

        let mut sizes = match (node.get("steps"), node.get("canary")) {
            (None, None) => {
                self.refuse_step_settings(node);
                return rollout;
            }
            (Some(steps), None) => self.step_sizes(steps),
            (None, Some(canary)) => {
                let percent = self.share(canary);
                rollout.canary = percent.map(|percent| (percent, bake));
                Vec::from_iter(percent.map(Amount::Percent))
            }
            (Some(_), Some(canary)) => {
                self.error(canary.span, "`canary` and `steps` cannot both be set")
                    .help("keep `steps`: `canary: 10%` means `steps: [10%]`");
                Vec::new()
            }
        };
        // The step to all comes last in any case.
        sizes.retain(|&size| size != ALL);

        self.refuse_zero_duration(node, "deadline");
        rollout.steps = Some(Steps {
            sizes,
            first: node.get("first").map(|first| self.label_selector(first)),
            bake,
            deadline: node.duration("deadline").unwrap_or(DEFAULT_DEADLINE),
            max_broken: self.max_broken(node).unwrap_or(Amount::Count(0)),
        });
        rollout
    }

    /// Reports the keys that mean nothing in a rollout with no steps.
    fn refuse_step_settings(&mut self, rollout: &Node) {
        // `steps` may be missing only because it was refused.
        if !self.is_whole(rollout) {
            return;
        }

        if let Some(bake) = rollout.get("bake") {
            self.error(bake.span, "`bake` is how long a canary runs")
                .help("add `canary: 10%`");
        }
        for key in ["first", "deadline", "maxBroken"] {
            if let Some(node) = rollout.get(key) {
                self.error(node.span, format!("`{key}` is for a rollout in steps"))
                    .help("add `steps: [10%]`, or `steps: []` for one watched step to all");
            }
        }
    }

    fn step_sizes(&mut self, steps: &Node) -> Vec<Amount> {
        let mut sizes = Vec::new();
        for step in steps.items() {
            let Some(size) = self.amount(step) else {
                continue;
            };

            if matches!(size, Amount::Count(0) | Amount::Percent(0)) {
                self.error(step.span, format!("a step of {size} reaches no CR"))
                    .help("start with `1`, or with a share such as `10%`");
            } else if let Some(earlier) = sizes.iter().rfind(|&&earlier| covers(earlier, size)) {
                self.error(
                    step.span,
                    format!("steps must grow, but {size} comes after {earlier}"),
                )
                .help("each step includes the CRs of the steps before it");
            } else {
                sizes.push(size);
            }
        }
        sizes
    }

    fn max_broken(&mut self, rollout: &Node) -> Option<Amount> {
        let node = rollout.get("maxBroken")?;
        let amount = self.amount(node)?;
        if amount == ALL {
            self.error(node.span, "with `maxBroken: 100%`, no step could fail")
                .help("give a smaller share, or a count");
        }
        Some(amount)
    }

    /// A count, or a percentage from 0 to 100.
    fn amount(&mut self, node: &Node) -> Option<Amount> {
        match parse_amount(node.as_text()) {
            Some(amount) => Some(amount),
            None => {
                let message = format!(
                    "expected a count, or a share of at most 100%, found {}",
                    node.describe()
                );
                self.error(node.span, message)
                    .help("write a whole number, as in `3` or `10%`");
                None
            }
        }
    }

    /// A percentage from 1 to 100.
    fn share(&mut self, node: &Node) -> Option<u8> {
        if let Some(Amount::Percent(percent @ 1..)) = parse_amount(node.as_text()) {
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

fn parse_amount(text: &str) -> Option<Amount> {
    let Some(number) = text.strip_suffix('%') else {
        return text.trim().parse().ok().map(Amount::Count);
    };
    let percent = number.trim().parse().ok()?;
    (percent <= 100).then_some(Amount::Percent(percent))
}

/// Whether `earlier` is at least `later`, however many CRs there are.
fn covers(earlier: Amount, later: Amount) -> bool {
    match (earlier, later) {
        (Amount::Count(earlier), Amount::Count(later)) => earlier >= later,
        (Amount::Percent(earlier), Amount::Percent(later)) => earlier >= later,
        _ => earlier == ALL,
    }
}
