//! Every integration test, in one binary so that the library is linked once.
#![cfg(test)]

mod bundles;
mod captures;
mod conformance;
mod import;
mod json;
mod layering;
mod manual;
mod periods;
mod policy;
mod publish;
mod receipts;
mod reconcile;
mod recorder;
mod server;
mod sessions;
mod show;
mod support;
mod upgrades;
mod witness;
