//! The `konsort` binary, run as a user would run it, against a real API server.

mod harness;

mod applying;
mod certificates;
mod corpus;
mod deletion;
mod deploy;
mod drift;
mod failover;
mod guards;
mod kordinator;
mod local;
mod loose;
mod mishaps;
mod native;
mod offline;
mod ordering;
mod ownership;
mod plan_size;
mod plugins;
mod rollouts;
mod safety;
mod schemas;
mod secrets;
mod soak;
mod status;
mod systems;
mod triggers;
mod tutorial;
mod watching;
mod working;
