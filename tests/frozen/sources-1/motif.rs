use konsort_sdk::prelude::*;

/// The fields are the motif's inputs.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
struct Plugin {
    /// Whom to greet.
    name: String,
}

impl Default for Plugin {
    fn default() -> Self {
        Self { name: "world".into() }
    }
}

impl Motif for Plugin {
    fn about() -> About {
        about!("starter").makes(Kind::CONFIG_MAP)
    }

    fn render(&self, request: &MotifRequest) -> Result<Plan> {
        let greeting = format!("Hello, {}!", self.name);
        Ok(Plan::new().with(objects::config_map(&request.instance.name, [("greeting", greeting)])))
    }
}

export_motif!(Plugin);

#[cfg(test)]
mod tests {
    use konsort_sdk::testing::Harness;

    use super::*;

    #[test]
    fn greets_by_name() {
        let plan = Harness::new("hello").inputs(json!({"name": "Ada"})).render::<Plugin>().unwrap();
        assert_eq!(plan.objects[0].manifest["data"]["greeting"], "Hello, Ada!");
    }
}
