//! The rollout's promises, on a paused clock and with no cluster.

#![cfg(test)]

mod commands;
mod host;
mod properties;
mod steps;
