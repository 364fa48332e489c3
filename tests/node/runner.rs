//! Runs the chosen tests beside a node, or lists them as ignored where there can be none.

use std::{env, process::ExitCode};

use libtest_mimic::{Arguments, Completion, Trial};

use crate::{
    harness::Cluster,
    image::{BUSYBOX, Image},
    rig,
};

/// The name and the body of a test.
pub type Test = (&'static str, fn());

/// The options of Rust's own test runner that take the next word as their value.
const OPTIONS_WITH_VALUE: [&str; 6] = [
    "--color",
    "--format",
    "--logfile",
    "--skip",
    "--test-threads",
    "-Z",
];

pub fn main(tests: &[Test]) -> ExitCode {
    let (arguments, filters) = parse_arguments();
    let matches = |name: &str, filter: &String| {
        if arguments.exact {
            name == filter
        } else {
            name.contains(filter)
        }
    };

    let mut trials = Vec::new();
    for &(name, body) in tests {
        if filters.is_empty() || filters.iter().any(|filter| matches(name, filter)) {
            let trial = Trial::test(name, move || {
                body();
                Ok(())
            });
            // These need the files in `KONSORT_SHARED`.
            trials.push(trial.with_ignored_flag(name.starts_with("corpus::")));
        }
    }

    let will_run = |trial| !arguments.is_filtered_out(trial) && !arguments.is_ignored(trial);
    if arguments.list || !trials.iter().any(will_run) {
        return libtest_mimic::run(&arguments, trials).exit_code();
    }

    if Cluster::node().is_some() {
        Image::busybox().import(BUSYBOX);
        return libtest_mimic::run(&arguments, trials).exit_code();
    }

    let Some(obstacle) = rig::obstacle() else {
        return rig::run_again_beside_a_node();
    };
    let reason = format!("this machine cannot map user namespaces: {obstacle}");
    if env::var_os("KONSORT_REQUIRE_NODE").is_some() {
        eprintln!("KONSORT_REQUIRE_NODE is set, but {reason}");
        return ExitCode::FAILURE;
    }

    let ignored = trials.iter().map(|trial| {
        let completion = Completion::ignored_with(&reason);
        Trial::ignorable_test(trial.name(), || Ok(completion))
    });
    libtest_mimic::run(&arguments, ignored.collect()).exit_code()
}

/// The options, and apart from them the filters, since `Arguments` takes only one and other test binaries take many.
fn parse_arguments() -> (Arguments, Vec<String>) {
    let mut words = env::args();
    let mut options = Vec::from_iter(words.next());
    let mut filters = Vec::new();

    while let Some(word) = words.next() {
        if OPTIONS_WITH_VALUE.contains(&word.as_str()) {
            options.push(word);
            options.extend(words.next());
        } else if word.starts_with('-') {
            options.push(word);
        } else {
            filters.push(word);
        }
    }

    (Arguments::from_iter(options), filters)
}
