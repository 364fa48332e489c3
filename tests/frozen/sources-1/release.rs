//! Rolls a `Release` out in steps: migrate, run one canary, let it bake, then promote it.
//!
//! Each call is a fresh instance, so the step is kept in the CR's status.

use std::time::{Duration, UNIX_EPOCH};

use konsort_sdk::{objects::Container, prelude::*};

#[derive(Deserialize, JsonSchema)]
struct Release {}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Spec {
    image: String,
    replicas: u32,
    migrate: Vec<String>,
    bake_seconds: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
enum Phase {
    #[default]
    Migrating,
    Starting,
    Baking,
    Live,
    Failed,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    phase: Phase,
    /// The image that is on its way, or that last was.
    candidate: String,
    /// The image that serves.
    stable: Option<String>,
    /// Counts candidates, since a Job cannot be run again under its name.
    attempt: u32,
    /// In seconds since 1970.
    baked_at: u64,
}

impl Reconciler for Release {
    type Spec = Spec;

    fn about() -> About {
        about!("release").makes_all([Kind::JOB, Kind::DEPLOYMENT])
    }

    fn reconcile(&self, request: &Request<Spec>) -> Result<Plan> {
        let (name, spec, mut status) = (&request.name, &request.spec, request.status::<Status>()?);
        if status.candidate != spec.image {
            let (candidate, attempt) = (spec.image.clone(), status.attempt + 1);
            status = Status { candidate, attempt, stable: status.stable, ..Status::default() };
        }
        let (job, canary) = (format!("{name}-migrate-{}", status.attempt), format!("{name}-canary"));
        let job_is = |condition: &str| {
            let conditions =
                request.child(&Kind::JOB, &job).and_then(|job| job["status"]["conditions"].as_array());
            conditions
                .into_iter()
                .flatten()
                .any(|found| found["type"] == condition && found["status"] == "True")
        };
        let canary_is_up = request.child(&Kind::DEPLOYMENT, &canary).is_some_and(objects::is_rolled_out);
        let now = request.now.duration_since(UNIX_EPOCH)?.as_secs();

        match status.phase {
            Phase::Migrating if job_is("Failed") => status.phase = Phase::Failed,
            Phase::Migrating if job_is("Complete") => status.phase = Phase::Starting,
            Phase::Starting if canary_is_up => {
                (status.phase, status.baked_at) = (Phase::Baking, now.saturating_add(spec.bake_seconds));
            }
            Phase::Baking if !canary_is_up => status.phase = Phase::Failed,
            Phase::Baking if now >= status.baked_at => {
                (status.phase, status.stable) = (Phase::Live, Some(spec.image.clone()));
            }
            _ => {}
        }

        // What a step does not list is pruned, so no step cleans up after another.
        let candidate = Container::new(&spec.image);
        let mut plan = match status.phase {
            Phase::Migrating => {
                Plan::new().with(objects::job(&job, candidate.set("command", spec.migrate.clone())))
            }
            Phase::Starting | Phase::Baking => Plan::new().with(objects::deployment(&canary, 1, candidate)),
            Phase::Live => Plan::new(),
            Phase::Failed => Plan::new().warning("ReleaseFailed", format!("{} was not promoted", spec.image)),
        };
        if status.phase == Phase::Baking {
            plan = plan.requeue_after(Duration::from_secs(status.baked_at.saturating_sub(now).max(1)));
        }
        if let Some(image) = &status.stable {
            plan.add(objects::deployment(name, spec.replicas, Container::new(image)));
        }
        Ok(plan.status(status))
    }
}

export_reconciler!(Release);

#[cfg(test)]
mod tests {
    use konsort_sdk::testing::Harness;

    use super::*;

    fn step(harness: Harness, phase: &str) -> (Harness, Plan) {
        let plan = harness.reconcile::<Release>().unwrap();
        assert_eq!(plan.status["phase"], phase);
        (harness.after(&plan), plan)
    }

    fn canary(ready: u32) -> Value {
        let status = json!({"replicas": 1, "updatedReplicas": 1, "readyReplicas": ready});
        json!({"kind": "Deployment", "metadata": {"name": "web-canary"}, "status": status})
    }

    /// A release of `web:2` over `web:1`, with its canary just up.
    fn baking() -> Harness {
        let harness = Harness::new("web")
            .spec(json!({"image": "web:2", "replicas": 3, "migrate": ["migrate"], "bakeSeconds": 60}))
            .resource(
                json!({"status": {"phase": "Live", "candidate": "web:1", "stable": "web:1", "attempt": 1}}),
            );
        let done = json!({"conditions": [{"type": "Complete", "status": "True"}]});
        let job = json!({"kind": "Job", "metadata": {"name": "web-migrate-2"}, "status": done});
        let migrated = step(harness, "Migrating").0.child(job);
        step(step(migrated, "Starting").0.child(canary(1)), "Baking").0
    }

    fn serving(plan: &Plan) -> &Value {
        &plan.object("Deployment", "web").unwrap()["spec"]["template"]["spec"]["containers"][0]["image"]
    }

    #[test]
    fn a_canary_that_stays_up_is_promoted() {
        let (harness, plan) = step(baking().at(UNIX_EPOCH + Duration::from_secs(45)), "Baking");
        assert_eq!((serving(&plan), plan.requeue_after), (&json!("web:1"), Some(Duration::from_secs(15))));
        let (_, plan) = step(harness.at(UNIX_EPOCH + Duration::from_secs(60)), "Live");
        assert_eq!((serving(&plan), plan.objects.len()), (&json!("web:2"), 1));
    }

    #[test]
    fn a_canary_that_goes_down_leaves_the_old_image_serving() {
        let (_, plan) = step(baking().child(canary(0)), "Failed");
        assert_eq!((serving(&plan), plan.objects.len()), (&json!("web:1"), 1));
    }
}
