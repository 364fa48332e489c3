//! Secrets whose values Konsort makes: generated ones, and certificates.

mod certificate;
mod generated;
mod ingress;
mod object;
mod rotation;
mod users;
