//! The language, through the commands that need no cluster.

mod blocks;
mod bytes;
mod commands;
mod conditions;
mod crates;
mod docs;
mod guards;
mod imports;
mod keys;
mod limits;
mod logic;
mod motifs;
mod pods;
mod schemas;
mod simulations;
mod variables;
mod whole_values;
