//! Secrets whose values Konsort makes: generated ones, and certificates.

mod certificate;
mod generated;
mod ingress;
mod issued;
mod object;
mod renewal;
mod rotation;
mod users;
