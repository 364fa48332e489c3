//! The benchmark's operator: what `tests/bench/katalog.yaml` does, as a constructor.

use konsort_sdk::{objects::Container, prelude::*};

#[derive(Deserialize, JsonSchema)]
struct Site {}

#[derive(Deserialize)]
struct Spec {
    image: String,
    replicas: u32,
    greeting: String,
}

impl Reconciler for Site {
    type Spec = Spec;

    fn about() -> About {
        about!("site").makes_all([Kind::CONFIG_MAP, Kind::DEPLOYMENT, Kind::SERVICE])
    }

    fn reconcile(&self, request: &Request<Spec>) -> Result<Plan> {
        let (name, spec) = (&request.name, &request.spec);
        let url = format!(
            "http://{name}.{}.svc",
            request.namespace.as_deref().unwrap_or_default()
        );
        Ok(Plan::new()
            .with(objects::config_map(name, [("greeting", &spec.greeting)]))
            .with(objects::deployment(
                name,
                spec.replicas,
                Container::new(&spec.image).port(8080),
            ))
            .with(objects::service(name, name, 80, 8080))
            .status(json!({"url": url})))
    }
}

export_reconciler!(Site);
