//! The policy file and its rules.

mod accept;
mod agent;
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
mod together;
mod values;
mod withheld;
mod world;

use crate::support;
use crate::support::captures::{Capture, RECOMPUTE, STATE};
use crate::support::session::{Session, message};
use proofmark::bundle::{self, Class, Entry};
use proofmark::finding::{Check, Verdict};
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

fn capture(number: &str) -> Vec<u8> {
    Capture::load(number).bundle()
}

fn captures() -> impl Iterator<Item = (Capture, Vec<u8>)> {
    Capture::all().into_iter().filter_map(|capture| capture.try_bundle().ok().map(|bundle| (capture, bundle)))
}

/// A session in its first turn.
fn started() -> Session {
    let mut session = Session::new();
    session.turn([message("Go.")]);
    session
}

/// The whole bundle of the session that `script` plays in.
fn played(script: impl FnOnce(&mut Session) -> &mut Session) -> Vec<u8> {
    script(&mut started()).done().bundle()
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

/// Withholds the parts whose pointers `choose` gives for each entry.
fn withhold(bundle: &[u8], mut choose: impl FnMut(&Entry<'_>) -> Vec<String> + Send) -> Vec<u8> {
    let mut out = String::new();
    let rewrite = |entry: &Entry<'_>| {
        let (chosen, mut line) = (choose(entry), serde_json::from_str::<Value>(entry.line()).unwrap());
        for (index, _) in entry.parts().enumerate().filter(|(_, (pointer, _))| chosen.iter().any(|own| own == pointer))
        {
            line["open"][index] = Value::Null;
        }
        out += &(proofmark::json::canonical(&line)? + "\n");
        Ok(())
    };
    let intact = bundle::read(bundle, rewrite).unwrap();
    format!("{out}{}\n", intact.seal_line()).into()
}

fn without(class: Class, bundle: &[u8]) -> Vec<u8> {
    withhold(bundle, |entry| {
        let mut chosen = Vec::new();
        entry.each_part(|pointer, own, _| chosen.extend((own == class).then(|| pointer.to_owned())));
        chosen
    })
}
