//! The language, through the commands that need no cluster.

mod blocks;
mod bytes;
mod commands;
mod conditions;
mod crates;
mod docs;
mod guards;
mod keys;
mod limits;
mod logic;
mod motifs;
mod variables;
