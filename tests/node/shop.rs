//! `examples/shop`.

use crate::{harness::*, lab::NodeLab, stand_ins};

const PING_CACHE: &str =
    r#"printf 'AUTH %s\r\nPING\r\nQUIT\r\n' "$REDIS_PASSWORD" | nc "$REDIS_HOST" "$REDIS_PORT""#;

pub fn the_shop_and_its_status_page_become_ready_and_serve() {
    stand_ins::nginx();
    stand_ins::valkey();

    let lab = NodeLab::new("shop");
    lab.example("shop")
        .edit("shop.yaml", "namespace: default", "namespace: shop");
    lab.edit("status-page.yaml", "namespace: default", "namespace: shop");
    lab.install(&lab.path("crds.yaml"));
    let _host = lab.host("");
    run(&mut lab.kubectl("apply -f shop.yaml -f status-page.yaml")).ok();

    lab.children_ready("Shop", "books", "True");
    let pods = lab.ready_pods("Deployment", "books", 2);
    lab.wait_for_page("books", 80, "/", "Welcome to nginx!");

    // A Service gets its endpoints a moment after its pod is ready.
    until("the shop reaches its cache", || {
        lab.exec(&pods[0], PING_CACHE).stdout.contains("+PONG")
    });

    let shop = lab.must("Shop", "books");
    let page = lab.exec(
        &pods[0],
        &format!("wget -qO- {}", shop["status"]["url"].text()),
    );
    assert_has(&page.ok(), "Welcome to nginx!");

    lab.children_ready("StatusPage", "board", "True");
    lab.wait_for(
        "StatusPage",
        "board",
        json!({"status": {"summary": "1 of 1 up"}}),
    );
    lab.wait_for_page(
        "board",
        80,
        "/",
        "<h1>The book shop</h1><ul><li>books: up</li>",
    );
}
