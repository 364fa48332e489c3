//! When a step passes, and when it fails.

use konsort_domain::Standing;
use konsort_katalog::model::{
    Amount::{Count, Percent},
    Steps,
};
use konsort_rollout::{Event, Phase, Refusal, Stage};

use crate::host::*;

/// Ten CRs, of which the first has the revision `new`.
fn in_first_step() -> Host {
    let mut host = Host::new(10, steps(&[Count(1), Percent(50)]));
    host.load("new");
    assert_eq!(host.members(), [0]);
    host
}

fn crashing() -> Standing {
    Standing::Crashing("CrashLoopBackOff, exit 1".into())
}

#[tokio::test(start_paused = true)]
async fn a_good_change_takes_each_step_and_is_accepted_only_after_the_last() {
    let mut host = in_first_step();
    host.pass_step().await;
    assert_eq!(host.members(), [0, 1, 2, 3, 4]);
    host.pass_step().await;
    assert_eq!((host.members().len(), host.accepted.as_str()), (10, "old"));
    host.pass_step().await;
    assert_eq!(
        (host.phase(), host.accepted.as_str()),
        (Phase::Serving, "new")
    );
}

#[tokio::test(start_paused = true)]
async fn time_alone_passes_nothing() {
    let mut host = in_first_step();
    host.pass(DEADLINE - SECOND).await;
    assert_eq!((host.phase(), host.members()), (Phase::Stepping, vec![0]));
    host.pass(2 * SECOND).await;
    assert_eq!(
        host.reason(),
        "its canary failed on Site s0: it was not working within 1m0s: no reconcile of it has finished"
    );
    assert_eq!(host.members(), NONE);
}

#[tokio::test(start_paused = true)]
async fn a_crash_on_the_way_up_is_waited_out_but_one_in_the_bake_fails_at_once() {
    let mut host = in_first_step();
    host.reconcile(0, crashing());
    host.pass(DEADLINE / 2).await;
    host.reconcile(0, Standing::Working);
    host.pass(BAKE - SECOND).await;
    assert_eq!(host.phase(), Phase::Stepping);

    // It is up again before the next tick.
    host.reconcile(0, crashing());
    host.reconcile(0, Standing::Working);
    host.pass(SECOND).await;
    assert_eq!(
        host.reason(),
        "its canary failed on Site s0: CrashLoopBackOff, exit 1"
    );
}

#[tokio::test(start_paused = true)]
async fn a_pause_in_readiness_restarts_the_bake_and_all_such_pauses_share_the_deadline() {
    let mut host = in_first_step();
    for _ in 0..5 {
        host.reconcile(0, Standing::Working);
        host.pass(BAKE - SECOND).await;
        host.reconcile(0, waiting());
        assert_eq!((host.phase(), host.members()), (Phase::Stepping, vec![0]));
        host.pass(DEADLINE / 5 + SECOND).await;
    }
    assert!(
        host.reason()
            .ends_with("not working within 1m0s: 0 of 1 available")
    );
}

#[tokio::test(start_paused = true)]
async fn the_last_step_is_watched_like_the_others() {
    let mut host = in_first_step();
    host.pass_step().await;
    host.pass_step().await;
    host.reconcile_members(&Standing::Working);
    host.reconcile(9, Standing::Stalled("invalid".into()));
    host.pass(SECOND).await;
    assert_eq!(host.reason(), "its last step failed on Site s9: invalid");
    assert_eq!((host.members(), host.accepted.as_str()), (vec![], "old"));
}

#[tokio::test(start_paused = true)]
async fn a_refusal_rests_once_the_crs_are_back_and_outlasts_a_restart() {
    let mut host = in_first_step();
    for _ in 0..3 {
        host.reconcile(0, Standing::Retrying("500".into()));
    }
    host.pass(5 * SECOND).await;
    host.restart();
    host.pass(5 * SECOND).await;
    assert_eq!(host.phase(), Phase::RollingBack);

    host.reconcile(0, waiting());
    host.pass(SECOND).await;
    assert_eq!(host.phase(), Phase::Refused);
    host.restart();
    assert_eq!(
        (host.phase(), host.rollout.next_tick()),
        (Phase::Refused, None)
    );
}

#[tokio::test(start_paused = true)]
async fn working_crs_go_first_and_among_them_those_that_are_asked_for() {
    let mut host = Host::new(6, steps(&[Count(2)]));
    host.add(0, false);
    for n in [0, 4] {
        host.resources.get_mut(&n).unwrap().goes_first = true;
    }
    host.load("new");
    assert_eq!(host.members(), [1, 4]);
}

#[tokio::test(start_paused = true)]
async fn a_cr_that_was_broken_before_neither_holds_a_step_up_nor_passes_it() {
    let mut host = Host::new(1, steps(&[]));
    host.add(1, false);
    host.load("new");
    host.reconcile(0, Standing::Working);
    host.reconcile(1, Standing::Stalled("invalid".into()));
    host.pass(BAKE + SECOND).await;
    assert_eq!(host.accepted, "new");

    host.delete(0);
    host.load("newer");
    host.reconcile(1, waiting());
    host.pass(DEADLINE + SECOND).await;
    assert!(host.reason().starts_with("no CR worked under it within 1m"));

    host.load("the fix");
    host.pass_step().await;
    assert_eq!(host.accepted, "the fix");
}

#[tokio::test(start_paused = true)]
async fn another_cr_takes_the_place_of_one_that_is_deleted_or_paused() {
    let mut host = in_first_step();
    host.delete(0);
    host.pass(SECOND).await;
    assert_eq!(host.members(), [1]);
    host.reconcile(1, Standing::Untouched);
    host.pass(10 * SECOND).await;
    assert_eq!(host.members(), [1, 2]);
}

#[tokio::test(start_paused = true)]
async fn max_broken_allows_that_many_and_no_more() {
    for max_broken in [Count(1), Percent(25)] {
        let mut host = Host::new(
            10,
            Steps {
                max_broken,
                ..steps(&[Count(4)])
            },
        );
        host.load("new");
        host.reconcile(0, Standing::Stalled("invalid".into()));
        host.pass(SECOND).await;
        assert_eq!(host.phase(), Phase::Stepping);
        host.reconcile(1, Standing::Stalled("invalid".into()));
        host.pass(SECOND).await;
        assert_eq!(
            host.reason(),
            "its canary failed on Site s0 (and on 1 more): invalid"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_new_leader_has_the_same_step_and_still_knows_which_crs_worked() {
    let mut host = in_first_step();
    host.pass_step().await;
    host.reconcile(3, waiting());
    host.passes_shadow = false;
    host.restart();
    assert_eq!(host.members(), [0, 1, 2, 3, 4]);

    host.reconcile_members(&Standing::Working);
    host.reconcile(3, waiting());
    host.pass(DEADLINE + SECOND).await;
    assert!(host.reason().starts_with("its canary failed on Site s3"));
}

#[tokio::test(start_paused = true)]
async fn time_out_of_sight_counts_for_neither_the_bake_nor_the_deadline() {
    let mut host = Host::new(10, steps(&[Count(2)]));
    host.load("new");
    host.reconcile(0, Standing::Working);
    host.pass(BAKE - SECOND).await;
    for _ in 0..100 {
        tokio::time::advance(SECOND).await;
        host.send(Event::Blind);
    }
    host.pass(SECOND).await;
    assert_eq!(host.phase(), Phase::Stepping);

    // A host that was frozen has seen nothing either.
    host.reconcile(1, Standing::Working);
    tokio::time::advance(10 * BAKE).await;
    host.pass(BAKE - SECOND).await;
    assert_eq!(host.members(), [0, 1]);
}

#[tokio::test(start_paused = true)]
async fn a_fix_starts_again_from_the_first_step_on_the_cr_that_was_broken() {
    let mut host = in_first_step();
    host.reconcile(0, waiting());
    host.load("the fix");
    assert_eq!(
        (host.members(), host.program_of(0)),
        (vec![0], "the fix".into())
    );
}

#[tokio::test(start_paused = true)]
async fn a_refused_shadow_run_takes_the_last_candidate_back_and_is_tried_again() {
    let mut host = in_first_step();
    host.passes_shadow = false;
    host.load("newer");
    assert_eq!(host.members(), [0]);
    let refusal = Refusal {
        stage: Stage::Shadow,
        entry: None,
        digest: "newer".into(),
        reason: "no right".into(),
    };
    host.send(Event::Shadowed(Err(refusal)));
    assert_eq!(host.members(), NONE);

    host.passes_shadow = true;
    host.pass(31 * SECOND).await;
    assert_eq!(host.program_of(0), "newer");
}

#[tokio::test(start_paused = true)]
async fn with_no_cr_there_is_nothing_to_wait_for() {
    let mut host = Host::new(0, steps(&[Count(1)]));
    host.load("new");
    host.pass(SECOND).await;
    assert_eq!(host.accepted, "new");
}

#[tokio::test(start_paused = true)]
async fn the_progress_of_a_thousand_crs_is_a_small_part_of_a_config_map() {
    let mut host = Host::new(1000, steps(&[]));
    host.load("new");
    host.reconcile(0, Standing::Waiting("x".repeat(100_000)));
    assert_eq!(host.members().len(), 1000);
    assert!(host.stored_bytes() < 20 << 10, "{}", host.stored_bytes());
}
