//! The policy file and its rules.

mod accept;
mod agent;
mod brackets;
mod commands;
mod examples;
mod file;
mod fleet;
mod leaks;
mod messages;
mod recompute;
mod replays;
mod reviewed;
mod sections;
mod sequence;
mod shared_state;
mod state;
mod state_doubts;
mod together;
mod values;
mod withheld;
mod world;

use crate::support;
use crate::support::captures::{Capture, RECOMPUTE, STATE};
use crate::support::session::Session;
use proofmark::{Check, Verdict};
use serde_json::{Value, json};

/// A policy that accepts standing approvals, one that is silent, and one that refuses them.
const STANDING: [&str; 3] = ["approvals.standing = 'accept'", "", "approvals.standing = 'refuse'"];

/// The codes that count against one check, or else `pass`, or `left out`.
fn said(check: Check, bundle: &[u8], policy: &str) -> String {
    let outcome = support::verify(bundle, policy);
    let own = outcome.judgement.findings().iter().map(|finding| finding.code).filter(|code| code.check == check);
    let codes: std::collections::BTreeSet<_> = own.map(|code| code.name).collect();
    match outcome.judgement.checks().get(&check) {
        None => "left out".to_owned(),
        Some(Verdict::Pass) => "pass".to_owned(),
        Some(_) => Vec::from_iter(codes).join(" "),
    }
}

fn capture(story: &str) -> Vec<u8> {
    Capture::load(story).bundle()
}

/// The whole bundle of the session that `script` plays in.
fn played(script: impl FnOnce(&mut Session) -> &mut Session) -> Vec<u8> {
    script(&mut Session::started()).done().bundle()
}

/// The bundle of a session that ends with the response to a call that is not in its log.
fn with_gap(session: &mut Session) -> Vec<u8> {
    session.respond("lost", "{}").done().bundle()
}

/// Shorthands for the made-up inventory.
trait Inventory {
    fn reads(&mut self, hash: &str) -> &mut Self;
    fn writes_with(&mut self, arguments: Value) -> &mut Self;
    fn writes(&mut self) -> &mut Self {
        self.writes_with(json!({"sku": "bolt"}))
    }
    fn writes_by_grant(&mut self) -> &mut Self;
    /// A reading that was too long to store.
    fn previews(&mut self) -> &mut Self;
    fn runs(&mut self, command: &str, exit: i32, output: &str) -> &mut Self;
}

impl Inventory for Session {
    fn reads(&mut self, hash: &str) -> &mut Self {
        self.ungated("read", "inventory/state_hash", json!({}), &json!({"sha256": hash}).to_string())
    }

    fn writes_with(&mut self, arguments: Value) -> &mut Self {
        self.approved("write", "inventory/set_stock", arguments, "{}")
    }

    fn previews(&mut self) -> &mut Self {
        self.ungated("read", "inventory/state_hash", json!({}), "Content too big. Preview: {")
    }

    fn writes_by_grant(&mut self) -> &mut Self {
        let grant = json!({"server_name": "inventory", "name": "set_stock", "policy": {"type": "allow_session"}});
        self.event(json!({"type": "user.tool_approval_policy", "thread_id": null, "policies": [grant]}));
        self.ungated("write", "inventory/set_stock", json!({}), "{}")
    }

    fn runs(&mut self, command: &str, exit: i32, output: &str) -> &mut Self {
        self.ungated("run", "exec", json!({"command": command}), &exited(exit, output))
    }
}

fn exited(exit: i32, output: &str) -> String {
    json!({"success": true, "response": {"exitCode": exit, "result": output}}).to_string()
}
