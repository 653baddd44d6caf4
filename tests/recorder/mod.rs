//! Following a server, probing state, signing decisions, and the doctor.
#![cfg(unix)]

mod deciding;
mod doctor;
mod enforcing;
mod extending;
mod flows;
mod following;
mod gateway;
mod probes;
mod quorum;
mod signatures;
mod site;
mod stand_in;
mod streams;
mod world;
