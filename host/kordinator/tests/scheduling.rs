//! The scheduling rules, on a paused clock and with no cluster.
#![cfg(test)]

use std::{collections::HashMap, sync::Arc, time::Duration};

use async_trait::async_trait;
use konsort_kordinator::*;
use parking_lot::Mutex;
use rand::{RngExt, SeedableRng, rngs::StdRng};
use tokio::time::{Instant, sleep};

const SECOND: Duration = Duration::from_secs(1);

type Script = Box<dyn Fn(&str) -> (Duration, Outcome) + Send + Sync>;

/// Records its calls. Each takes as long, and ends as, the script says for the CR's name.
struct Recorder {
    script: Script,
    began: Instant,
    calls: Mutex<Vec<(Duration, Work)>>,
    running: Mutex<Vec<Key>>,
    /// The most calls at once, and whether two were ever for one CR.
    peak: Mutex<(usize, bool)>,
    aborted: Mutex<Vec<String>>,
}

#[async_trait]
impl Handler for Recorder {
    async fn handle(&self, work: &Work) -> Outcome {
        struct Running<'a>(&'a Recorder, &'a Key);
        impl Drop for Running<'_> {
            fn drop(&mut self) {
                self.0.running.lock().retain(|key| key != self.1);
            }
        }
        self.calls.lock().push((self.began.elapsed(), work.clone()));
        {
            let (mut running, mut peak) = (self.running.lock(), self.peak.lock());
            *peak = (
                peak.0.max(running.len() + 1),
                peak.1 || running.contains(&work.key),
            );
            running.push(work.key.clone());
        }
        let _running = Running(self, &work.key);
        let (time, outcome) = (self.script)(work.key.parts().1);
        sleep(time).await;
        outcome
    }

    async fn aborted(&self, _: &Work, reason: &str) {
        self.aborted.lock().push(reason.into());
    }
}

impl Recorder {
    fn new(script: impl Fn(&str) -> (Duration, Outcome) + Send + Sync + 'static) -> Arc<Self> {
        let script = Box::new(script);
        Arc::new(Self {
            script,
            began: Instant::now(),
            calls: Mutex::default(),
            running: Mutex::default(),
            peak: Mutex::default(),
            aborted: Mutex::default(),
        })
    }

    fn taking(time: Duration, verdict: Verdict) -> Arc<Self> {
        Self::new(move |_| (time, verdict.clone().into()))
    }

    fn names(&self) -> Vec<String> {
        self.calls
            .lock()
            .iter()
            .map(|(_, work)| work.key.to_string())
            .collect()
    }

    fn seconds(&self) -> Vec<u64> {
        self.calls
            .lock()
            .iter()
            .map(|(at, _)| at.as_secs())
            .collect()
    }
}

fn spec(name: &str, handler: &Arc<Recorder>) -> EntrySpec {
    EntrySpec {
        name: name.into(),
        handler: handler.clone(),
        depends_on: Vec::new(),
        workers: 1,
        shares: [].into(),
        resync: Duration::ZERO,
        timeout: 100 * SECOND,
        failure_threshold: 3,
        backoff: Backoff {
            initial: SECOND,
            max: 8 * SECOND,
            multiplier: 2.0,
        },
        autoscale: None,
        retired: false,
    }
}

fn start(specs: Vec<EntrySpec>) -> Kordinator {
    let kordinator = Kordinator::default();
    kordinator.configure(specs.clone());
    specs
        .iter()
        .for_each(|spec| kordinator.inbox(&spec.name).set_source(Source::Ready));
    kordinator.open();
    let running = kordinator.clone();
    tokio::spawn(async move { running.run().await });
    kordinator
}

fn key(name: &str) -> Key {
    Key::new(None, name)
}

fn change(kordinator: &Kordinator, entry: &str, names: &str) {
    names.split(' ').for_each(|name| {
        kordinator
            .inbox(entry)
            .observe(key(name), Lane::Main, Cause::Change)
    });
}

fn states(kordinator: &Kordinator) -> Vec<&'static str> {
    kordinator
        .snapshot()
        .iter()
        .map(|entry| entry.health.as_str())
        .collect()
}

/// Lets everything run that can without the clock moving on.
async fn settle() {
    sleep(Duration::from_millis(1)).await;
}

#[tokio::test(start_paused = true)]
async fn a_cr_is_queued_once_and_runs_again_if_it_changes_meanwhile() {
    let handler = Recorder::taking(SECOND, Verdict::Done);
    let kordinator = start(vec![EntrySpec {
        workers: 4,
        ..spec("a", &handler)
    }]);
    change(&kordinator, "a", "x x x");
    settle().await;
    change(&kordinator, "a", "x x");
    sleep(10 * SECOND).await;
    assert_eq!(handler.seconds(), [0, 1]);
}

#[tokio::test(start_paused = true)]
async fn changes_go_ahead_of_resyncs() {
    let handler = Recorder::taking(SECOND, Verdict::Done);
    let kordinator = start(vec![spec("a", &handler)]);
    ["r1", "r2", "r3"].iter().for_each(|name| {
        kordinator
            .inbox("a")
            .observe(key(name), Lane::Main, Cause::Resync)
    });
    settle().await;
    change(&kordinator, "a", "new r3");
    sleep(10 * SECOND).await;
    assert_eq!(handler.names(), ["r1", "new", "r3", "r2"]);
}

#[tokio::test(start_paused = true)]
async fn a_full_resync_is_paced_and_a_change_does_not_wait_for_it() {
    let handler = Recorder::taking(Duration::ZERO, Verdict::Done);
    let kordinator = start(vec![spec("a", &handler)]);
    (0..1000).for_each(|n| {
        kordinator
            .inbox("a")
            .observe(key(&n.to_string()), Lane::Main, Cause::Resync)
    });
    sleep(SECOND / 4).await;
    let so_far = handler.names().len();
    assert!((400..=520).contains(&so_far), "{so_far}");
    change(&kordinator, "a", "new");
    sleep(SECOND).await;
    assert!(handler.names()[so_far..so_far + 5].contains(&"new".into()));
    assert_eq!(handler.names().len(), 1001);
}

#[tokio::test(start_paused = true)]
async fn resyncs_are_spread_within_a_tenth_of_their_period() {
    let handler = Recorder::taking(Duration::ZERO, Verdict::Done);
    let kordinator = start(vec![EntrySpec {
        resync: 100 * SECOND,
        ..spec("a", &handler)
    }]);
    (0..200).for_each(|n| change(&kordinator, "a", &n.to_string()));
    sleep(150 * SECOND).await;
    let again = handler.seconds().split_off(200);
    assert!(
        again.len() == 200
            && again.iter().all(|at| (90..=110).contains(at))
            && again[199] - again[0] > 10,
        "{again:?}"
    );
}

#[tokio::test(start_paused = true)]
async fn a_transient_failure_backs_off_and_a_permanent_one_waits_for_a_change_or_resync() {
    let (flaky, broken) = (
        Recorder::taking(Duration::ZERO, Verdict::Transient("no".into())),
        Recorder::taking(Duration::ZERO, Verdict::Permanent("no".into())),
    );
    let kordinator = start(vec![
        spec("flaky", &flaky),
        EntrySpec {
            resync: 100 * SECOND,
            ..spec("broken", &broken)
        },
    ]);
    change(&kordinator, "flaky", "x");
    change(&kordinator, "broken", "x");
    sleep(35 * SECOND).await;
    assert_eq!(
        (flaky.seconds(), broken.seconds()),
        (vec![0, 1, 3, 7, 15, 23, 31], vec![0])
    );
    assert_eq!(states(&kordinator), ["degraded", "started"]);
    change(&kordinator, "broken", "x");
    sleep(120 * SECOND).await;
    assert!(matches!(broken.seconds()[..], [0, 35, 125..=145]));
}

#[tokio::test(start_paused = true)]
async fn a_hang_or_a_panic_fails_only_its_own_cr() {
    let handler = Recorder::new(|name| match name {
        "panics" => panic!("oh no"),
        "hangs" => (Duration::MAX, Outcome::default()),
        _ => (Duration::ZERO, Outcome::default()),
    });
    let kordinator = start(vec![EntrySpec {
        timeout: 5 * SECOND,
        ..spec("a", &handler)
    }]);
    change(&kordinator, "a", "panics hangs fine");
    sleep(5 * SECOND + SECOND / 2).await;
    assert_eq!(handler.names(), ["panics", "hangs", "fine", "panics"]);
    assert_eq!(
        handler.aborted.lock()[..2],
        [
            "the reconcile panicked: oh no",
            "the reconcile ran past its timeout of 5s"
        ]
    );
}

#[tokio::test(start_paused = true)]
async fn dependants_start_on_the_event_and_follow_a_crd_that_goes_and_returns() {
    let handler = Recorder::taking(Duration::ZERO, Verdict::Done);
    let needing = |name, on: &str, need| EntrySpec {
        depends_on: vec![(on.into(), need)],
        ..spec(name, &handler)
    };
    let kordinator = start(vec![
        spec("root", &handler),
        needing("middle", "root", Need::Healthy),
        needing("top", "middle", Need::Started),
    ]);
    change(&kordinator, "top", "t");
    sleep(1000 * SECOND).await;
    assert_eq!(states(&kordinator), ["started", "pending", "pending"]);
    change(&kordinator, "root", "r");
    settle().await;
    assert_eq!(
        (handler.names(), states(&kordinator)),
        (
            vec!["r".into(), "t".into()],
            vec!["healthy", "started", "healthy"]
        )
    );

    kordinator.inbox("root").set_source(Source::Missing);
    change(&kordinator, "top", "waits");
    kordinator
        .inbox("top")
        .observe(key("leaves"), Lane::Deletion, Cause::Change);
    sleep(1000 * SECOND).await;
    assert_eq!(
        (&handler.names()[2..], states(&kordinator)),
        (&["leaves".to_owned()][..], vec!["degraded"; 3])
    );
    kordinator.inbox("root").set_source(Source::Ready);
    settle().await;
    assert_eq!(
        (handler.names().pop().unwrap(), states(&kordinator)),
        ("waits".into(), vec!["healthy", "started", "healthy"])
    );
}

#[tokio::test(start_paused = true)]
async fn a_denial_or_a_closed_gate_is_neither_success_nor_failure() {
    let handler = Recorder::new(|name| {
        (
            Duration::ZERO,
            if name == "gated" {
                Verdict::Gated("closed".into())
            } else {
                Verdict::Denied
            }
            .into(),
        )
    });
    let kordinator = start(vec![spec("a", &handler)]);
    change(&kordinator, "a", "1 2 3 4 gated");
    settle().await;
    let entry = kordinator.snapshot().remove(0);
    assert_eq!(
        (entry.health, entry.totals.denials, entry.totals.gated),
        (Health::Started, 4, Some("closed".into()))
    );
}

#[tokio::test(start_paused = true)]
async fn a_target_takes_only_its_share_of_the_pool() {
    let handler = Recorder::taking(SECOND, Verdict::Done);
    let kordinator = start(vec![EntrySpec {
        workers: 3,
        shares: [("trial".into(), 1)].into(),
        ..spec("a", &handler)
    }]);
    ["t1", "t2", "t3"].iter().for_each(|name| {
        kordinator
            .inbox("a")
            .observe(key(name), Lane::Target("trial".into()), Cause::Change)
    });
    change(&kordinator, "a", "m1 m2 m3");
    settle().await;
    assert_eq!(handler.names(), ["t1", "m1", "m2"]);
    sleep(10 * SECOND).await;
    assert_eq!(handler.seconds(), [0, 0, 0, 1, 1, 2]);
}

#[tokio::test(start_paused = true)]
async fn a_pool_grows_at_once_and_shrinks_after_the_cooldown() {
    let handler = Recorder::taking(SECOND, Verdict::Done);
    let trigger: Trigger = Arc::new(|_, all| all[0].queue_depth > 5);
    let autoscale = Autoscale {
        trigger,
        interval: 2 * SECOND,
        cooldown: 20 * SECOND,
        workers: 10,
        resync: Duration::ZERO,
    };
    let kordinator = start(vec![EntrySpec {
        autoscale: Some(autoscale),
        ..spec("a", &handler)
    }]);
    settle().await;
    (0..32).for_each(|n| change(&kordinator, "a", &n.to_string()));
    let mut sizes = Vec::new();
    for wait in [1, 2, 20, 4] {
        sleep(wait * SECOND).await;
        sizes.push(kordinator.snapshot()[0].workers);
    }
    assert_eq!(
        (sizes, handler.names().len(), handler.peak.lock().0),
        (vec![1, 10, 10, 1], 32, 10)
    );
}

#[tokio::test(start_paused = true)]
async fn repairs_in_a_loop_are_slowed_but_a_change_of_the_cr_is_not() {
    let handler = Recorder::new(|_| {
        (
            Duration::ZERO,
            Outcome {
                repaired: true,
                ..Outcome::default()
            },
        )
    });
    let kordinator = start(vec![spec("a", &handler)]);
    change(&kordinator, "a", "x");
    for _ in 0..200 {
        sleep(SECOND / 10).await;
        kordinator.inbox("a").wake(&key("x"), Cause::Child);
    }
    assert_eq!(handler.seconds(), [0, 0, 0, 0, 0, 1, 3, 7, 15]);
    assert!(handler.calls.lock()[5].1.contested && !handler.calls.lock()[4].1.contested);
    change(&kordinator, "a", "x");
    settle().await;
    assert_eq!(handler.seconds().pop(), Some(20));
}

#[tokio::test(start_paused = true)]
async fn a_forgotten_cr_is_idle_once_its_last_reconcile_has_ended() {
    let handler = Recorder::taking(10 * SECOND, Verdict::Done);
    let kordinator = start(vec![spec("a", &handler)]);
    let inbox = kordinator.inbox("a");
    change(&kordinator, "a", "x");
    sleep(SECOND).await;
    inbox.forget(&key("x"));
    for (name, seconds) in [("y", 1), ("x", 10)] {
        inbox.idle(&key(name)).await;
        assert_eq!(handler.began.elapsed().as_secs(), seconds);
    }
}

#[tokio::test(start_paused = true)]
async fn a_cr_that_writes_at_every_run_comes_to_rest() {
    let handler = Recorder::new(|_| {
        (
            Duration::ZERO,
            Outcome {
                follow_up: true,
                ..Outcome::default()
            },
        )
    });
    let kordinator = start(vec![spec("a", &handler)]);
    change(&kordinator, "a", "x");
    sleep(1000 * SECOND).await;
    assert_eq!(handler.names().len(), 21);
}

#[tokio::test(start_paused = true)]
async fn losing_the_lead_cancels_work_and_keeps_it_for_later() {
    let handler = Recorder::taking(10 * SECOND, Verdict::Done);
    let kordinator = start(vec![spec("a", &handler)]);
    change(&kordinator, "a", "x");
    settle().await;
    kordinator.pause("standing by");
    settle().await;
    assert!(handler.running.lock().is_empty());
    sleep(50 * SECOND).await;
    kordinator.open();
    settle().await;
    assert_eq!(handler.seconds(), [0, 50]);
}

#[tokio::test(start_paused = true)]
async fn shutdown_drains_dependants_while_their_dependencies_still_work() {
    let (root, top) = (
        Recorder::taking(SECOND, Verdict::Done),
        Recorder::taking(5 * SECOND - SECOND / 2, Verdict::Done),
    );
    let kordinator = start(vec![
        spec("root", &root),
        EntrySpec {
            depends_on: vec![("root".into(), Need::Started)],
            ..spec("top", &top)
        },
    ]);
    change(&kordinator, "root", "1 2 3 4 5 6 7 8 9");
    change(&kordinator, "top", "running queued");
    settle().await;
    kordinator.shutdown(10 * SECOND).await;
    let done: Vec<_> = kordinator
        .snapshot()
        .iter()
        .map(|entry| entry.totals.successes)
        .collect();
    assert_eq!(
        (done, top.names().len(), root.began.elapsed().as_secs()),
        (vec![5, 1], 1, 5)
    );
}

#[tokio::test(start_paused = true)]
async fn the_invariants_hold_under_random_events() {
    for seed in 0..30 {
        let mut random = StdRng::seed_from_u64(seed);
        let dice = Mutex::new(StdRng::seed_from_u64(seed + 1000));
        let busy = Recorder::new(move |_| {
            let mut dice = dice.lock();
            let verdict = [
                Verdict::Done,
                Verdict::Done,
                Verdict::Transient("x".into()),
                Verdict::Permanent("x".into()),
            ][dice.random_range(0..4)]
            .clone();
            (
                Duration::from_millis(dice.random_range(0..3000)),
                Outcome {
                    follow_up: dice.random_bool(0.2),
                    repaired: dice.random_bool(0.3),
                    ..verdict.into()
                },
            )
        });
        let quiet = Recorder::taking(Duration::ZERO, Verdict::Done);
        let specs = |workers| {
            vec![
                EntrySpec {
                    workers,
                    shares: [("t".into(), 1)].into(),
                    ..spec("busy", &busy)
                },
                spec("quiet", &quiet),
            ]
        };
        let kordinator = start(specs(3));
        let (inbox, mut workers, mut woken) = (kordinator.inbox("busy"), 3, HashMap::new());
        for _ in 0..400 {
            let (name, before) = (
                key(&random.random_range(0..12).to_string()),
                busy.calls.lock().len(),
            );
            match random.random_range(0..20) {
                0 => {
                    workers = random.random_range(1..6);
                    kordinator.configure(specs(workers));
                }
                1 => {
                    inbox.forget(&name);
                    woken.remove(&name);
                }
                2 => {
                    kordinator.pause("standing by");
                    kordinator.open();
                }
                _ => {
                    let lane = [Lane::Main, Lane::Deletion, Lane::Target("t".into())]
                        [random.random_range(0..3)]
                    .clone();
                    inbox.observe(
                        name.clone(),
                        lane,
                        [Cause::Change, Cause::Child, Cause::Resync][random.random_range(0..3)],
                    );
                    woken.insert(name, before);
                }
            }
            // A pool that has shrunk lets its reconciles finish, but starts none while it is over its size.
            busy.peak.lock().0 = 0;
            let served = quiet.calls.lock().len();
            change(&kordinator, "quiet", "q");
            sleep(Duration::from_millis(random.random_range(1..500))).await;
            assert!(
                busy.peak.lock().0 <= workers,
                "seed {seed}: more than {workers} workers"
            );
            assert_eq!(
                quiet.calls.lock().len(),
                served + 1,
                "seed {seed}: one entry starved another"
            );
        }
        sleep(2000 * SECOND).await;
        assert!(!busy.peak.lock().1, "seed {seed}: two reconciles of one CR");
        for (name, since) in woken {
            assert!(
                busy.calls.lock()[since..]
                    .iter()
                    .any(|(_, work)| work.key == name),
                "seed {seed}: the wake-up of {name} was lost"
            );
        }
        assert_eq!(
            (
                kordinator.snapshot()[0].queue_depth,
                kordinator.snapshot()[0].busy
            ),
            (0, 0)
        );
    }
}
