//! The bundle format, its seal, and whom to trust.

mod forgery;
mod keys;
mod openssh;
mod round_trip;
mod tampering;
mod trust;
