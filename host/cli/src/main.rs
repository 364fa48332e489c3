//! The `konsort` binary. It only wires the other crates together.

mod arguments;
mod commands;
mod listen;
mod logging;
mod runtime;

use std::process::ExitCode;

use clap::Parser;

use crate::arguments::{Arguments, Command, Rollout};

/// A reconcile is mostly small allocations, which took a fifth of its time with the system's allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    konsort_operator::compile_if_asked();

    let arguments = Arguments::parse();
    logging::start(arguments.log_format, arguments.log_level);
    let failure = match arguments.command {
        // For these, 1 is an answer: there are differences, or the revision was refused.
        Command::Diff(_) | Command::Rollout(Rollout::Status(_)) => ExitCode::from(2),
        _ => ExitCode::FAILURE,
    };
    let result = runtime::start().map_err(Into::into).and_then(|runtime| {
        let result = runtime.block_on(commands::run(arguments.command));
        // A load that is still reading must not hold up the exit.
        runtime.shutdown_background();
        result
    });
    result.unwrap_or_else(|error| {
        let is_closed_pipe = error
            .downcast_ref::<std::io::Error>()
            .is_some_and(|error| error.kind() == std::io::ErrorKind::BrokenPipe);
        if !is_closed_pipe {
            commands::show_error(&error);
        }
        failure
    })
}
