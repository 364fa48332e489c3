//! Each resource type's real server through its whole life, used by a pod that knows only its injected variables.

mod app;
mod clients;
mod system;

pub use system::a_system_runs_its_components_keys_and_backs_its_database_up_on_schedule;

use self::{app::App, clients::Client};
use crate::harness::*;

fn live_through(client: &'static Client) -> App {
    let mut app = App::under_first_release(client);
    app.write(1, 10);
    app.upgrade();
    app.assert_records(10);

    app.back_up();
    app.write(11, 20);
    let time = app.back_up();
    app.write(21, 25);
    app.kill_a_backup_before_its_last_step();
    let listed = app.backup("list");
    assert_eq!(listed.lines().count(), 3, "{listed}");

    app.lose_everything();
    app.create(json!({"source": "nobody"}));
    app.assert_restore_fails("there is no complete backup of");
    app.create(json!({"at": "2020-01-01T00:00:00Z"}));
    app.assert_restore_fails("from that time or before");
    app.create(json!({"at": if client.motif == "cache" { &time } else { "latest" }}));
    app.assert_records(20);

    // The rotation replaces the pod, which must not restore over what has been written since.
    app.write(21, 22);
    app.rotate_with_a_host_that_keeps_dying();
    app.assert_records(22);

    app.assert_load_fits();
    app
}

pub fn a_database_outlives_an_upgrade_its_volume_a_rotation_and_a_load() {
    let app = live_through(&clients::DATABASE);
    app.run("psql -c \"COPY notes TO PROGRAM 'true'\"")
        .fails_with("permission denied");
    app.run("psql -U postgres -c 'SELECT 1'")
        .fails_with("password authentication failed");
}

pub fn a_cache_outlives_an_upgrade_its_volume_a_rotation_and_a_load() {
    let app = live_through(&clients::CACHE);
    assert_eq!(
        app.run(r#"valkey-cli -e -u "$REDIS_URL" ping"#).ok().trim(),
        "PONG"
    );
}

pub fn a_bucket_outlives_an_upgrade_its_volume_a_rotation_and_a_load() {
    live_through(&clients::BUCKET);
}

pub fn a_broker_outlives_an_upgrade_its_volume_a_rotation_and_a_load() {
    live_through(&clients::BROKER);
}
