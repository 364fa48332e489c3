//! The state machine that accepts or refuses a new revision. Events go in, and decisions come out.
//!
//! ```text
//! Serving ─► Shadow ─► Stepping ─► Promoting ─► Serving
//!              │          └─► RollingBack ─► Refused
//!              └───────────────────────────────▲
//! ```
//!
//! The *accepted* revision is the last one that passed. The *candidate* is what the files hold. Each changed
//! entry that has `steps` moves its CRs to the candidate a few at a time, and only CRs that work are evidence.
//!
//! This crate does no I/O, and is told the time.

mod command;
mod event;
mod evidence;
mod machine;
mod member;
mod progress;
mod refusal;
mod track;

pub use command::{Command, CommandError};
pub use event::{Candidate, Change, Decision, Event, Notice, Resource};
pub use evidence::{Evidence, Logbook};
pub use machine::Rollout;
pub use member::Members;
pub use progress::{EntryProgress, Phase, Progress};
pub use refusal::{Refusal, Stage};
