//! Go's `fmt`, for JSON values.

pub(crate) mod print;
pub(crate) mod printf;
pub(crate) mod yaml;
