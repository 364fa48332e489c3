//! A fifth resource type. Its contract alone gives it `uses`, prefixes, external instances and Systems.

use konsort_sdk::{objects::Container, prelude::*, server};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Search {
    /// The volume's size, 1Gi by default.
    storage: Option<String>,
}

impl Motif for Search {
    fn about() -> About {
        let contract = Contract::new(&["url", "key"], &[("MEILI_URL", "url"), ("MEILI_KEY", "key")]);
        about!("search").makes_all(server::KINDS).contract(contract)
    }

    fn render(&self, request: &MotifRequest) -> Result<Plan> {
        let mut server = server::Server::new(request, 1000, 7700)?;
        let [key] = server.credentials([("key", SecretValue::password(32))]);
        server.connection([("url", format!("http://{}:7700", request.instance.host()).into()), ("key", key)]);
        let container = Container::new("getmeili/meilisearch:v1.12.0")
            .secret_env("MEILI_MASTER_KEY", &server.credentials_name(), "key")
            .mount(
                "data",
                "/meili_data",
                server.claim(self.storage.as_deref().unwrap_or("1Gi"), None, "1.12")?,
            )
            .mount("tmp", "/tmp", json!({"emptyDir": {}}));
        Ok(server.plan(container, json!({"httpGet": {"path": "/health", "port": 7700}})))
    }
}

export_motif!(Search);
