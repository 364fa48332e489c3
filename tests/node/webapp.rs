//! `examples/webapp`.

use crate::{harness::*, image::Image, lab::NodeLab, stand_ins};

/// Imports one version of an application, whose `migrate` runs this SQL. Its page shows its version and its config.
fn release(version: &str, sql: &str) -> String {
    let name = format!("localhost/blog:{version}");
    let serve = format!(
        "echo version {version}, $(cat /etc/app/motd) | tee /tmp/index.html >/var/log/app/access.log
         exec httpd -f -p 8080 -h /tmp"
    );
    Image::busybox()
        .program(&conda("psql"))
        .file(
            "/bin/migrate",
            &format!("#!/bin/sh\nexec psql \"$DATABASE_URL\" -c '{sql}'"),
        )
        .config(json!({"Cmd": ["sh", "-c", serve]}))
        .import(&name);
    name
}

pub fn a_new_image_serves_only_after_its_migration_has_succeeded() {
    stand_ins::postgres();
    stand_ins::valkey();
    Image::busybox().import("busybox:1.37");
    let first = release("1", "CREATE TABLE posts (title text)");
    let broken = release("2", "ALTER TABLE nosuch ADD author text");
    let mended = release("3", "ALTER TABLE posts ADD author text");

    let lab = NodeLab::new("webapp");
    lab.example("webapp");
    lab.install_generated("");
    let _host = lab.host("");
    let deploy = |image: &str, motd: &str| {
        let spec = json!({
            "image": image, "host": "blog.example.com", "config": {"motd": motd}, "migration": ["migrate"],
            "database": true, "cache": true, "replicas": {"min": 1},
        });
        lab.put("WebApp", "blog", spec);
    };
    let serves = |text: &str| {
        lab.ready("WebApp", "blog");
        lab.wait_for_page("blog", 80, "/", text);
        lab.ready_pods("Deployment", "blog", 1).remove(0)
    };

    deploy(&first, "hello");
    let old_pod = serves("version 1, hello");
    assert_eq!(
        lab.must("WebApp", "blog")["status"]["url"],
        "http://blog.example.com"
    );
    until("the sidecar prints the application's log", || {
        let logs = run(lab
            .kubectl("logs --container access-log")
            .arg(old_pod.name()));
        logs.stdout.contains("version 1")
    });

    deploy(&broken, "hello");
    let stalled = lab.condition(
        "WebApp",
        "blog",
        "Stalled",
        "True",
        "Deployment/blog waits for Job/blog-migrate",
    );
    assert_has(
        stalled.condition("Stalled").unwrap()["message"].text(),
        "BackoffLimitExceeded",
    );
    lab.wait_for_page("blog", 80, "/", "version 1, hello");
    assert_eq!(
        lab.ready_pods("Deployment", "blog", 1)[0].uid(),
        old_pod.uid()
    );

    deploy(&mended, "hello");
    let new_pod = serves("version 3, hello");
    lab.exec(
        &new_pod,
        r#"psql "$DATABASE_URL" -c 'SELECT author FROM posts'; test -n "$REDIS_URL""#,
    )
    .ok();

    // The page is made when a pod starts, and this migration would fail if it ran again.
    deploy(&mended, "goodbye");
    serves("version 3, goodbye");
}
