//! What a person can ask of a rollout.

use konsort_domain::Standing;
use konsort_katalog::model::Amount::Count;
use konsort_rollout::{Command, CommandError, Phase};

use crate::host::*;

fn in_first_step() -> Host {
    let mut host = Host::new(4, steps(&[Count(1)]));
    host.load("new");
    host
}

#[tokio::test(start_paused = true)]
async fn a_pause_holds_the_step_through_a_restart_until_it_is_resumed() {
    let mut host = in_first_step();
    host.command(Command::Pause).unwrap();
    host.restart();
    host.reconcile(0, Standing::Working);
    host.pass(10 * DEADLINE).await;
    assert_eq!(host.members(), [0]);

    host.command(Command::Resume).unwrap();
    host.pass(SECOND).await;
    assert_eq!(host.members().len(), 4);
}

#[tokio::test(start_paused = true)]
async fn a_paused_rollout_is_still_refused_when_it_breaks_a_cr() {
    let mut host = in_first_step();
    host.command(Command::Pause).unwrap();
    host.reconcile(0, Standing::Stalled("invalid".into()));
    host.pass(SECOND).await;
    assert_eq!((host.phase(), host.members()), (Phase::RollingBack, vec![]));
}

#[tokio::test(start_paused = true)]
async fn promote_skips_the_steps_but_never_the_shadow_run_or_a_refusal() {
    let mut host = in_first_step();
    host.command(Command::Abort).unwrap();
    assert_eq!(host.command(Command::Promote), Err(CommandError::Refused));

    host.passes_shadow = false;
    host.command(Command::Resume).unwrap();
    assert_eq!(host.command(Command::Promote), Err(CommandError::InShadow));

    host.passes_shadow = true;
    host.load("newer");
    host.command(Command::Promote).unwrap();
    assert_eq!(host.accepted, "newer");
    assert_eq!(
        host.command(Command::Abort),
        Err(CommandError::NothingUnderWay)
    );
}

#[tokio::test(start_paused = true)]
async fn an_undone_revision_stays_refused_while_the_files_hold_it() {
    let mut host = in_first_step();
    host.command(Command::Promote).unwrap();
    host.command(Command::Undo).unwrap();
    host.restart();
    host.pass(10 * DEADLINE).await;
    assert_eq!(
        (host.phase(), host.accepted.as_str()),
        (Phase::Refused, "old")
    );
    assert!(host.reason().contains("undone"));
}
