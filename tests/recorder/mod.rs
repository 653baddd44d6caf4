//! Following a server, probing state, signing decisions, and the doctor.
#![cfg(unix)]

mod approving;
mod chaos;
mod consistency;
mod deciding;
mod doctor;
mod enforcing;
mod extending;
mod flows;
mod following;
mod gateway;
mod generations;
mod probes;
mod quorum;
mod released;
mod scope;
mod sightings;
mod signatures;
mod site;
mod stand_in;
mod streams;
mod world;
