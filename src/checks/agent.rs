//! The agent is the pinned one, as far as the recorded spec and tool lists can show.

use std::collections::BTreeSet;

use super::case::{Case, ENTRIES_NAMED};
use super::drift::sign_of_change;
use crate::bundle::{Content, EntryKind};
use crate::finding::{Check, Finding, Judgement};
use crate::json::{Digest, Doc, Json};
use crate::policy::{Agent, AgentKind, Expected, ToolPattern, Value};
use crate::trail::{Connector, Hints, Record, ToolName};

crate::finding::codes! {
    DIFFERS = "agent-differs", Agent, Fail,
        "The recorded spec, or a tool's schema, is not the pinned one.",
        "Compare the agent with the one that was reviewed. If the change is meant, `proofmark draft` prints the new pins.";
    NOT_SHOWN = "agent-not-shown", Agent, Unproven,
        "The spec or a tool list is withheld or missing.",
        "Record from the server while the agent and its connectors exist, and verify the bundle as it was before redaction.";
    CHANGED = "agent-changed", Agent, Unproven,
        "The recorded spec may not be the one that was in force.",
        "TrueForge keeps no history of a spec. Record with --follow, and do not edit the agent during a session.";
}

/// What one recorded version says of one pin: nothing if it holds, else why not.
type Answer = Content<Option<String>>;

pub fn check(case: &Case<'_>, judgement: &mut Judgement) {
    let agent = &case.policy.agent;
    if agent.is_empty() {
        return;
    }
    let of_kind = |kinds: &[EntryKind]| -> Vec<(&Record, Doc<'_>)> {
        kinds.iter().flat_map(|kind| case.trail.parsed_records(*kind)).collect()
    };
    let mut findings = identity(agent, &of_kind(&[EntryKind::Session]));
    if agent.pins_spec() {
        findings.extend(spec(case, &of_kind(&[EntryKind::Session, EntryKind::Agent])));
    }
    let lists = if agent.schemas.is_empty() { Vec::new() } else { of_kind(&[EntryKind::Tools]) };
    findings.extend(agent.schemas.iter().flat_map(|(tool, pin)| schemas(tool, pin.0, &lists)));
    judgement.ran(Check::Agent, findings);
}

/// A pin holds if every version meets it, and is broken if none does.
fn settle(what: impl std::fmt::Display, answers: impl Iterator<Item = (u32, Answer)>) -> Option<Finding> {
    let (entries, answers): (Vec<_>, Vec<_>) = answers.unzip();
    let faults: Vec<_> = answers
        .iter()
        .filter_map(|answer| if let Content::Present(fault) = answer { fault.as_ref() } else { None })
        .collect();
    let finding = match faults.first() {
        Some(fault) if faults.len() == answers.len() => Finding::new(&DIFFERS, format_args!("{what} {fault}")),
        Some(fault) => Finding::new(&CHANGED, format_args!("in one of the recorded versions, {what} {fault}")),
        None if answers.contains(&Content::Withheld) => Finding::new(&NOT_SHOWN, format_args!("{what} is withheld")),
        None if answers.is_empty() || answers.contains(&Content::Absent) => {
            Finding::new(&NOT_SHOWN, format_args!("{what} is not in the evidence"))
        }
        None => return None,
    };
    Some(finding.at(entries.into_iter().take(ENTRIES_NAMED)))
}

fn identity(agent: &Agent, sessions: &[(&Record, Doc<'_>)]) -> Vec<Finding> {
    let each = |judge: &dyn Fn(bool, Json<'_>) -> Option<String>| -> Vec<(u32, Answer)> {
        let answer = |session: Json<'_>| {
            let stated = session.get("agent")?;
            Some(judge(stated.get("type")?.is("inline"), stated))
        };
        sessions.iter().map(|(record, doc)| (record.entry, Content::Present(doc.root()).and_then(answer))).collect()
    };
    let kind = agent.kind.map(|kind| {
        each(&|inline, _| {
            (inline != (kind == AgentKind::Inline))
                .then(|| if inline { "is inline, not saved" } else { "is saved, not inline" }.to_owned())
        })
    });
    let name = agent.name.as_ref().map(|name| {
        each(&|_, stated| {
            stated.text("name").is_none_or(|own| own != *name).then(|| format!("is not the saved agent {name}"))
        })
    });
    [kind, name].into_iter().flatten().filter_map(|answers| settle("the agent", answers.into_iter())).collect()
}

fn spec(case: &Case<'_>, records: &[(&Record, Doc<'_>)]) -> Vec<Finding> {
    let (trail, agent) = (case.trail, &case.policy.agent);
    let place = |record: &Record| if record.kind == EntryKind::Agent { "/manifest" } else { "/agent/spec" };
    let has_spec =
        |(record, doc): &&(&Record, Doc<'_>)| doc.root().pointer(place(record)).is_some_and(|spec| !spec.is_null());
    let Some(setup) = trail.setups.last() else {
        return vec![Finding::new(&NOT_SHOWN, "the agent's spec is not in the evidence")];
    };
    let pins = agent.pins();
    let mut findings: Vec<_> = (pins.iter())
        .filter_map(|(pointer, expected)| {
            let answers = records.iter().filter(has_spec).map(|(record, doc)| {
                (record.entry, holds(record, doc.root(), &format!("{}{pointer}", place(record)), expected))
            });
            settle(if pointer.is_empty() { "the spec".to_owned() } else { format!("{pointer} in the spec") }, answers)
        })
        .collect();
    let each = |judge: &dyn Fn(&[Connector]) -> Answer| -> Vec<(u32, Answer)> {
        trail
            .setups
            .iter()
            .map(|setup| (setup.entry, if setup.legible { judge(&setup.connectors) } else { Content::Absent }))
            .collect()
    };
    if let Some(pinned) = &agent.connectors {
        let answers = each(&|connectors| {
            let names: BTreeSet<_> = connectors.iter().map(|connector| connector.name.clone()).collect();
            Content::Present((names != *pinned).then(|| format!("is {:.200}", format!("{:?}", Vec::from_iter(&names)))))
        });
        findings.extend(settle("the spec's list of connectors", answers.into_iter()));
    }
    for tool in &agent.gated {
        findings.extend(settle(
            format_args!("the gate on {tool}"),
            each(&|connectors| gate(case, tool, connectors)).into_iter(),
        ));
    }
    if let Some(sign) = sign_of_change(trail, &case.catalog, setup).filter(|_| findings.is_empty()) {
        findings.push(
            Finding::new(
                &CHANGED,
                format_args!("the spec meets its pins, but may not be the one that was in force: {sign}"),
            )
            .at([setup.entry]),
        );
    }
    findings
}

fn holds(record: &Record, root: Json<'_>, pointer: &str, expected: &Expected) -> Answer {
    let inside = format!("{pointer}/");
    let value = match root.pointer(pointer) {
        _ if record.value.withheld.iter().any(|part| part.starts_with(&inside)) => return Content::Withheld,
        None if record.value.may_hide(pointer) => return Content::Withheld,
        None => return Content::Present(Some("is not set".to_owned())),
        Some(value) => Value::of(value),
    };
    let has = |found: Option<Digest>, pin: &Digest| {
        Content::Present(found)
            .and_then(|found| found)
            .and_then(|found| Some((found != *pin).then(|| format!("has the SHA-256 {found}, not {pin}"))))
    };
    match expected {
        Expected::Value(pinned) => Content::Present(())
            .and_then(|()| value.equals(pinned))
            .and_then(|same| Some((!same).then(|| "is not the pinned value".to_owned()))),
        Expected::Sha256(pin) => has(value.text().map(Digest::of), pin),
        Expected::CanonicalSha256(pin) => has(value.canonical_digest(), pin),
    }
}

fn gate(case: &Case<'_>, pattern: &ToolPattern, connectors: &[Connector]) -> Answer {
    let listed = case.trail.listed_servers();
    let (mut any_gated, mut any_unknown) = (false, false);
    for connector in connectors.iter().filter(|connector| pattern.matches_server(&connector.name)) {
        // With no list, only `@all` or the very name can show a gate: TrueForge has no globs.
        if !listed.contains(connector.name.as_str()) {
            let by_name = connector.gates(pattern.exact_name().unwrap_or_default(), Hints::default());
            (any_gated, any_unknown) = (any_gated || by_name, any_unknown || !by_name);
        }
        let lists = case.trail.tool_lists.iter().filter(|list| list.server == connector.name);
        let tools = lists.flat_map(|list| list.tools.iter().flatten());
        for (name, hints) in tools.filter(|(name, _)| pattern.matches_name(name)) {
            if connector.offers(name, *hints) && !connector.gates(name, *hints) {
                return Content::Present(Some(format!("lets {} through", ToolName::on(&connector.name, name))));
            }
            any_gated = true;
        }
    }
    if any_gated && !any_unknown { Content::Present(None) } else { Content::Absent }
}

fn schemas(pattern: &ToolPattern, pin: Digest, lists: &[(&Record, Doc<'_>)]) -> Option<Finding> {
    let own =
        lists.iter().filter(|(_, doc)| doc.root().text("server").is_some_and(|server| pattern.matches_server(&server)));
    let answers = own.flat_map(|(record, doc)| {
        let tools = doc.root().list("tools").enumerate();
        tools.filter(|(_, tool)| tool.text("name").is_some_and(|name| pattern.matches_name(&name))).map(
            move |(index, _)| {
                (
                    record.entry,
                    holds(record, doc.root(), &format!("/tools/{index}/inputSchema"), &Expected::CanonicalSha256(pin)),
                )
            },
        )
    });
    settle(format_args!("the input schema of {pattern}"), answers).map(|finding| finding.about(pattern))
}
