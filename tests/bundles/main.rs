//! The bundle format, its seal, and whom to trust.
#![cfg(test)]

mod forgery;
mod keys;
mod round_trip;
#[path = "../support/mod.rs"]
mod support;
mod tampering;
mod trust;
