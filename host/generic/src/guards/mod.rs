//! `allowedNamespaces` and `restrictedNamespaces`: what they keep from a CR, and how it is told.

mod objects;
mod reader;
mod withheld;

pub(crate) use reader::for_plugin;
pub(crate) use withheld::Withheld;
