//! The first release's examples and starters, which are never edited. They and their tests work with every later SDK.

#[rustfmt::skip]
mod dns;
#[rustfmt::skip]
mod motif;
#[rustfmt::skip]
mod reconciler;
#[rustfmt::skip]
mod release;
#[rustfmt::skip]
mod search;
#[rustfmt::skip]
mod shop;
