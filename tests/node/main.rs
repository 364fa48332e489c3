//! The `konsort` binary on a node whose pods really run. All tests of one run share that node.
//!
//! A test here is a plain public function that is named in `main`. `#[test]` has no effect.

#[allow(dead_code, unused_imports, reason = "some of it is for other tests")]
#[path = "../e2e/harness/mod.rs"]
mod harness;
mod image;
mod lab;
mod rig;
mod runner;
mod stand_ins;

mod chart;
mod corpus;
mod helm;
mod pods;
mod resources;
mod rollouts;
mod shop;
mod webapp;

use std::process::ExitCode;

/// Pairs each test with its name.
macro_rules! tests {
    ($($test:path),* $(,)?) => {
        &[$((stringify!($test), $test)),*]
    };
}

fn main() -> ExitCode {
    // They start in this order, so the slow ones come first.
    runner::main(tests![
        resources::a_bucket_outlives_an_upgrade_its_volume_a_rotation_and_a_load,
        resources::a_database_outlives_an_upgrade_its_volume_a_rotation_and_a_load,
        resources::a_broker_outlives_an_upgrade_its_volume_a_rotation_and_a_load,
        resources::a_cache_outlives_an_upgrade_its_volume_a_rotation_and_a_load,
        resources::a_system_runs_its_components_keys_and_backs_its_database_up_on_schedule,
        rollouts::only_good_yaml_spreads_though_the_leader_dies_in_each_phase,
        rollouts::only_a_good_plugin_spreads_though_the_leader_dies_in_each_phase,
        rollouts::only_good_yaml_spreads,
        rollouts::only_a_good_plugin_spreads,
        webapp::a_new_image_serves_only_after_its_migration_has_succeeded,
        corpus::orkestras_cases_pass_their_own_e2e_files,
        chart::two_replicas_admit_lead_and_take_a_new_katalog_without_a_restart,
        shop::the_shop_and_its_status_page_become_ready_and_serve,
        pods::children_are_ready_only_when_their_pods_are,
        rollouts::a_stateful_sets_broken_pod_is_replaced_on_the_way_back,
        helm::install_with_wait_waits_for_the_pods_of_a_cr,
    ])
}
