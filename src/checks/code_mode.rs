//! The sandbox's blind spot: a command run by `exec` can call any ungated MCP tool, with no event.
//!
//! A command is cleared by the first of these that holds, and is unproven otherwise:
//!
//! - The policy pins it.
//! - The spec that was in force gates, or does not offer, every tool that is not a read.
//! - A witness watched every connector on which it could reach a write, and so saw any that it made.
//! - Equal readings surround it, of states that cover every write that it could reach.

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::approvals::{READ_ANNOTATED_AS_WRITE, about};
use super::case::Case;
use super::exposure::Exposure;
use super::sandbox::is_pinned;
use super::state::History;
use crate::finding::Finding;
use crate::policy::{Command, Detector, quoted};
use crate::trail::{Attempt, NotShown, ShownSpec};

crate::finding::codes! {
    EXEC_MAY_HAVE_WRITTEN = "exec-may-have-written", Approvals, Unproven,
        "A sandbox command ran while it could have called a write, which would leave no event.",
        "Read the command. If it calls no write, pin it under [sandbox] in a policy. For later sessions, gate every write and record with --follow, or run a witness.";
}

/// As many tools and commands as advice spells out, and as many bytes of each command.
const ADVISED_TOOLS: usize = 20;
const ADVISED_COMMANDS: usize = 10;
const ADVISED_BYTES: usize = 300;

/// The program and the Python module through which a command calls tools.
const MCP_CLIENTS: [&str; 2] = ["mcp-client", "mcp_client"];

/// A command that nothing clears.
struct Doubted<'t, 'c> {
    attempt: &'t Attempt,
    spec: Result<ShownSpec<'t>, &'c NotShown>,
    /// The policy may pin it, and it is withheld.
    withheld: bool,
}

pub fn check(case: &Case<'_>, states: &[History<'_>]) -> Vec<Finding> {
    let (mut exposures, mut covered, mut doubted) = (HashMap::default(), HashMap::default(), Vec::new());
    let mut disputed = BTreeSet::new();
    let mut findings = Vec::new();
    for attempt in case.commands() {
        let pinned = is_pinned(case.trail, case.policy, attempt);
        if pinned == Some(true) {
            continue;
        }
        let spec = case.in_force().for_call(attempt);
        let version = spec.ok().map(|spec| spec.version);
        let exposure = exposures.entry(version).or_insert_with(|| Exposure::under(case, spec.ok()));
        let steady: Vec<_> = states.iter().map(|state| state.is_steady_across(case.timeline().span(attempt))).collect();
        let is_covered = *covered.entry((version, steady)).or_insert_with_key(|(_, steady)| {
            let watched = states.iter().zip(steady).filter(|(_, steady)| **steady);
            exposure.is_covered_by(&watched.flat_map(|(history, _)| &history.state.changed_by).collect::<Vec<_>>())
        });
        if is_covered || exposure.is_watched(case, attempt.turn) {
            continue;
        }
        if exposure.reaches_a_write() {
            let withheld = pinned.is_none() && case.policy.commands().next().is_some();
            doubted.push(Doubted { attempt, spec, withheld });
        }
        // Each is named once, so that accepting it as a read clears every command.
        for tool in std::mem::take(&mut exposure.disputed_unreported) {
            if disputed.insert(tool.clone()) {
                let what =
                    format!("could have called {tool} unseen, which the policy calls a read and its connector a write");
                findings.push(about(case.trail, attempt, &READ_ANNOTATED_AS_WRITE, &what).about(tool));
            }
        }
    }
    let pins = pins_for(case, &doubted);
    let by_witness = doubted.first().and_then(|_| way_by_witness(case));
    for command in &doubted {
        let exposure = &exposures[&command.spec.ok().map(|spec| spec.version)];
        let why = command.spec.map_or_else(ToString::to_string, |_| exposure.to_string());
        let withheld = command.withheld || exposure.grant_withheld || command.spec.err() == Some(&NotShown::Withheld);
        findings.push(
            about(
                case.trail,
                command.attempt,
                &EXEC_MAY_HAVE_WRITTEN,
                &format!("could have called a write unseen: {why}"),
            )
            .because_withheld(withheld)
            .advise(advice(command, exposure, by_witness, pins.as_deref(), withheld)),
        );
    }
    findings
}

/// Only what would work on this evidence, and then what would for later sessions.
fn advice(
    command: &Doubted<'_, '_>,
    exposure: &Exposure,
    by_witness: Option<&str>,
    pins: Option<&str>,
    withheld: bool,
) -> String {
    if withheld {
        return "Verify the bundle as it was before redaction.".to_owned();
    }
    let mut ways = Vec::from_iter(by_witness.map(String::from));
    ways.push(match pins {
        Some(pins) => {
            format!("If the commands call no write, pin them in a policy: under [sandbox], allow = [{pins}].")
        }
        None => "Read the command, and find out whether it called a write.".to_owned(),
    });
    if let Some(tools) = exposure.undeclared_alone().filter(|tools| tools.len() <= ADVISED_TOOLS) {
        let names: Vec<_> = tools.iter().map(|tool| quoted(&tool.to_string())).collect();
        ways.push(format!("If these tools only read, say so: under [tools], read = [{}].", names.join(", ")));
    }
    if by_witness.is_none() {
        let follow = if command.spec.is_ok() { "" } else { " and record with --all --follow," };
        ways.push(format!("For later sessions, gate every write{follow} or run a witness."));
    }
    ways.join(" ")
}

/// For a session that had a witness, which is then the shortest way out.
fn way_by_witness(case: &Case<'_>) -> Option<&'static str> {
    match (!case.trail.sightings.watched.is_empty(), &case.policy.witness) {
        (true, None) => {
            Some("If only the connectors behind the witness can write, list them under [witness] in a policy.")
        }
        (true, Some(_)) => None,
        (false, _) => case.trail.names_a_witness().then_some("Pass --witness with a log that covers the session."),
    }
}

/// The items of an `allow` list that pins all of these. A list that left one out would make it a fail.
fn pins_for(case: &Case<'_>, doubted: &[Doubted<'_, '_>]) -> Option<String> {
    // A report must not repeat what a leak rule may be about to find.
    if doubted.is_empty() || !case.policy.leaks.is_empty() {
        return None;
    }
    let mut pins = BTreeSet::new();
    for attempt in case.commands().filter(|attempt| is_pinned(case.trail, case.policy, attempt) != Some(true)) {
        let exec = case.trail.exec(attempt).present().filter(|exec| exec.command.len() <= ADVISED_BYTES)?;
        let command = Command::try_from(exec.command.clone()).ok().filter(|_| !exec.command.contains("{payload}"))?;
        command.invocation(&exec)?;
        // Pinning a command that plainly calls a tool would only hide that.
        if MCP_CLIENTS.iter().any(|client| exec.command.contains(client)) {
            return None;
        }
        let is_new = pins.insert(quoted(exec.command.trim()));
        if pins.len() > ADVISED_COMMANDS || (is_new && Detector::Credentials.find(&exec.command).is_some()) {
            return None;
        }
    }
    Some(Vec::from_iter(pins).join(", "))
}
