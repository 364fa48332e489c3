//! Reconciles a `StatusPage`: reads the Deployments that it lists, and serves a page about them.

use konsort_sdk::{objects::Container, prelude::*};

/// The Katalog's `args`.
#[derive(Deserialize, JsonSchema)]
struct StatusPage {
    /// A web server that serves `/usr/share/nginx/html` on port 8080.
    image: String,
}

#[derive(Deserialize)]
struct Spec {
    title: String,
    #[serde(default)]
    deployments: Vec<String>,
}

impl Reconciler for StatusPage {
    type Spec = Spec;

    fn about() -> About {
        about!("status-page").makes_all([Kind::CONFIG_MAP, Kind::DEPLOYMENT, Kind::SERVICE])
    }

    fn reconcile(&self, request: &Request<Spec>) -> Result<Plan> {
        let (mut rows, mut up) = (String::new(), 0);
        for name in &request.spec.deployments {
            // The host remembers this read, and calls again when the Deployment changes.
            let state = match request.get(&Kind::DEPLOYMENT, None, name)? {
                Some(deployment) if objects::is_rolled_out(&deployment) => "up",
                Some(_) => "starting",
                None => "missing",
            };
            up += usize::from(state == "up");
            rows += &format!("<li>{}: {state}</li>", escape(name));
        }
        let page = format!("<!doctype html><h1>{}</h1><ul>{rows}</ul>", escape(&request.spec.title));
        let name = &request.name;
        let server = Container::new(&self.image).port(8080).mount_config(name, "/usr/share/nginx/html");
        Ok(Plan::new()
            .with(objects::config_map(name, [("index.html", page)]))
            .with(objects::deployment(name, 1, server))
            .with(objects::service(name, name, 80, 8080))
            .status(json!({"summary": format!("{up} of {} up", request.spec.deployments.len())})))
    }
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;")
}

export_reconciler!(StatusPage);

#[cfg(test)]
mod tests {
    use konsort_sdk::testing::Harness;

    use super::*;

    #[test]
    fn the_page_shows_each_deployment() {
        let ready = json!({"replicas": 1, "updatedReplicas": 1, "readyReplicas": 1});
        let plan = Harness::new("board")
            .inputs(json!({"image": "nginx"}))
            .spec(json!({"title": "R&D <live>", "deployments": ["web", "api"]}))
            .object(json!({
                "apiVersion": "apps/v1",
                "kind": "Deployment",
                "metadata": {"name": "web"},
                "status": ready,
            }))
            .reconcile::<StatusPage>()
            .unwrap();
        let page = "<!doctype html><h1>R&amp;D &lt;live></h1><ul><li>web: up</li><li>api: missing</li></ul>";
        assert_eq!(plan.object("ConfigMap", "board").unwrap()["data"]["index.html"], page);
        assert_eq!(plan.status["summary"], "1 of 2 up");
    }
}
