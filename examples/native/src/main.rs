//! An operator with one reconciler in Rust, beside a YAML entry that depends on it.
//!
//! In this folder: `kubectl apply -f crds.yaml`, then `cargo run`, then `kubectl apply -f crs.yaml`.

use async_trait::async_trait;
use konsort_domain::{
    Description, Failure, Kind, Manifest, Plan, Planned, Policy, Reconciler, Request,
};
use konsort_operator::Builder;
use serde_json::json;
use tokio::net::TcpListener;

/// Gives each `Team` a ConfigMap that lists its members in order.
struct Roster(Description);

#[async_trait]
impl Reconciler for Roster {
    fn description(&self) -> &Description {
        &self.0
    }

    async fn reconcile(&self, request: &Request) -> Result<Plan, Failure> {
        let team = &request.resource;
        let listed = team["spec"]["members"].items();
        let mut members: Vec<_> = listed.iter().map(Manifest::text).collect();
        members.sort_unstable();
        members.dedup();
        if members.is_empty() {
            return Err(Failure::permanent("a team needs at least one member"));
        }

        let roster = json!({
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"name": format!("{}-roster", team.name()), "namespace": team.namespace()},
            "data": {"members": members.join("\n")},
        });
        let mut plan = Plan::default();
        plan.objects.push(Planned::new(roster, Policy::Apply));
        plan.status.insert("size".into(), members.len().into());
        Ok(plan)
    }

    async fn finalize(&self, _request: &Request) -> Result<Plan, Failure> {
        // The ConfigMap goes with its Team, so there is nothing to clean up.
        Ok(Plan::default())
    }
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let builder = Builder::new("katalog.yaml").reconciler(Roster(Description {
        name: "roster".into(),
        version: env!("CARGO_PKG_VERSION").into(),
        kinds: vec![Kind::new("v1", "ConfigMap")],
        ..Description::default()
    }));
    let log = tracing_subscriber::fmt().json().flatten_event(true);
    log.with_writer(std::io::stderr).init();
    let operator = builder.start().await?;

    // Health, metrics and the Control Center.
    let listen = std::env::var("LISTEN").unwrap_or("127.0.0.1:8080".into());
    let listener = TcpListener::bind(listen).await?;
    tracing::info!(address = %listener.local_addr()?, "listening");
    tokio::spawn(konsort_server::serve(listener, operator.clone()));

    let interrupted = async {
        let _ = tokio::signal::ctrl_c().await;
    };
    operator.run(interrupted).await;
    Ok(())
}
