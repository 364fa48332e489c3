//! Each thing that a System may not say has a message of its own.

use super::*;

#[test]
fn each_mistake_is_refused_with_its_own_message() {
    let resources = [
        (
            "type: redis",
            "`redis` is a product, and not a type: write `type: cache`",
        ),
        ("type: cache, size: 1", "unknown field `size`"),
        (
            "type: cache, external: true, memory: 1Gi",
            "it is external everywhere, so it takes no `memory`",
        ),
        (
            "type: cache, instances: {dev: {external: true, memory: 1Gi}}",
            "an external instance runs nothing",
        ),
        (
            "type: cache, remote: {path: x}",
            "`remote` is set, but it is never external",
        ),
        (
            "type: cache, instances: {dev: {remote: {path: x}}}",
            "`remote` is set, but it is not external",
        ),
        (
            "type: cache, external: true, remote: {path: '{team}'}",
            "placeholder",
        ),
        (
            "type: cache, external: true, remote: {refreshInterval: 1d}",
            "`1d`",
        ),
        (
            "type: cache, instances: {dev: {version: 8}}",
            "`version` is the same in every environment",
        ),
        (
            "type: cache, instances: {qa: {}}",
            "instances.qa: there is no such environment",
        ),
        ("type: broker, replicas: 3", "replicas must be 1, not 3"),
    ];
    let systems = [
        ("colour: red", "unknown field `colour`"),
        ("owner: null", "missing field `owner`"),
        (
            "resources: {observability: {type: cache}}",
            "`observability` is reserved",
        ),
        (
            "{secretStore: null, resources: {x: {type: cache, external: true}}}",
            "the system needs a `secretStore`",
        ),
        (
            "resources: {db: {type: database}, db-rw: {type: cache}}",
            "both yield the name shop-db-rw",
        ),
        (
            "components: {api: {image: api, uses: [db]}}",
            "uses: `db` is no resource or library",
        ),
        (
            "components: {api: {}}",
            "components.api in dev: it has no `image`",
        ),
        (
            "apis: {orders: {type: grpc, broker: bus}}",
            "only an `events` API has a `broker`",
        ),
        (
            "{components: {api: {image: i, env: {B_REDIS_URL: x}, uses: [a, b]}}, resources: {a: {type: cache}, b: {type: cache}}}",
            "B_REDIS_URL",
        ),
    ];
    let systems = systems.map(|(body, message)| (body.to_owned(), message));
    for (body, message) in resources
        .map(|(body, message)| (single(body), message))
        .into_iter()
        .chain(systems)
    {
        let folder = system_file(&body);
        folder
            .konsort("system render --out out --repo-url r")
            .fails_with(message);
        assert!(!folder.path("out").exists());
    }
}

#[test]
fn a_resource_exists_only_where_a_running_component_uses_it() {
    let rendered = render(
        "{environments: {prod: {}}, components: {api: {image: i, uses: [a]}}, resources: {a: {type: cache}, b: {type: cache}}}",
    );
    assert_eq!(
        rendered.names(),
        [
            "Namespace/shop-dev",
            "ResourceInstance/shop-a",
            "Deployment/api",
            "Namespace/shop-prod"
        ]
    );
}

#[test]
fn numbers_and_booleans_may_be_quoted() {
    let rendered = render(
        "
        components: {api: {image: api, port: '80', replicas: '2', uses: [a, b]}}
        resources: {a: {type: cache, persistence: 'true', replicas: '1'}, b: {type: cache, external: 'true'}}",
    );
    assert_eq!(rendered.get("Deployment", "api")["spec"]["replicas"], 2);
    assert_eq!(
        rendered.get("Service", "api")["spec"]["ports"][0]["port"],
        80
    );
    rendered.get("ExternalSecret", "shop-b-app");
}
