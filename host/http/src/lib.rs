//! The one HTTP client of plugins, Katalogs and the gateway. Every call names the hosts that it may reach.

mod cache;
mod calls;
mod send;

pub use calls::Calls;
pub use send::{Destination, first_hop, send};
