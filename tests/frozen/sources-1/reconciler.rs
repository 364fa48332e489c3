use konsort_sdk::prelude::*;

/// The fields are the Katalog's `args`.
#[derive(Deserialize, JsonSchema)]
struct Plugin {}

/// The CR's `spec`.
#[derive(Deserialize)]
struct Spec {
    name: Option<String>,
}

impl Reconciler for Plugin {
    type Spec = Spec;

    fn about() -> About {
        about!("starter").makes(Kind::CONFIG_MAP)
    }

    fn reconcile(&self, request: &Request<Spec>) -> Result<Plan> {
        let greeting = format!("Hello, {}!", request.spec.name.as_deref().unwrap_or("world"));
        Ok(Plan::new()
            .with(objects::config_map(&request.name, [("greeting", &greeting)]))
            .status(json!({"greeting": greeting})))
    }
}

export_reconciler!(Plugin);

#[cfg(test)]
mod tests {
    use konsort_sdk::testing::Harness;

    use super::*;

    #[test]
    fn greets_by_name() {
        let plan = Harness::new("hello").spec(json!({"name": "Ada"})).reconcile::<Plugin>().unwrap();
        assert_eq!(plan.object("ConfigMap", "hello").unwrap()["data"]["greeting"], "Hello, Ada!");
    }
}
