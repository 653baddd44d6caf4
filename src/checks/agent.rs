//! The agent is the pinned one, as far as the recorded spec and tool lists can show.

use std::collections::{BTreeMap, BTreeSet};

use super::case::{Case, ENTRIES_NAMED};
use crate::bundle::{Content, EntryKind};
use crate::finding::{Check, Finding, Judgement};
use crate::json::{Digest, Doc, Json};
use crate::phrases::counted;
use crate::policy::{AgentKind, AgentRule, AllowedValues, ToolPattern, Value};
use crate::trail::{Connector, Hints, NotShown, Record, Setup, ToolName};

crate::finding::codes! {
    DIFFERS = "agent-differs", Agent, Fail,
        "The spec that was in force, or a tool's schema, is not the pinned one.",
        "Compare the agent with the one that was reviewed. If the change is meant, `proofmark draft` prints the new pins.";
    NOT_SHOWN = "agent-not-shown", Agent, Unproven,
        "The spec or a tool list is withheld or missing.",
        "Record from the server while the agent and its connectors exist, and verify the bundle as it was before redaction.";
    CHANGED = "agent-changed", Agent, Unproven,
        "A recorded spec or tool list is not the pinned one, and may not be the one that was in force.",
        "Find out when the agent or its connector was changed, and whether that was before the session.";
    SPEC_NOT_SHOWN = "spec-not-shown", Agent, Unproven,
        "No recorded spec is shown to have been in force for some turn. TrueForge keeps no history of a spec.",
        "Nothing can show it now. For later sessions, keep `proofmark record --all --follow` running, so that it sees the agent before and after each turn.";
}

/// What one recorded version says of one pin: nothing if it holds, else why not.
type PinResult = Content<Option<String>>;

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
        findings.extend(spec(case));
    }
    let lists = if agent.schemas.is_empty() { Vec::new() } else { of_kind(&[EntryKind::Tools]) };
    findings.extend(agent.schemas.iter().flat_map(|(tool, pin)| schemas(tool, pin, &lists)));
    judgement.ran(Check::Agent, findings);
}

/// A pin holds if every version meets it, and is broken if none does.
fn settle(what: impl std::fmt::Display, answers: impl Iterator<Item = (u32, PinResult)>) -> Option<Finding> {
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

fn identity(agent: &AgentRule, sessions: &[(&Record, Doc<'_>)]) -> Vec<Finding> {
    let each = |judge: &dyn Fn(bool, Json<'_>) -> Option<String>| -> Vec<(u32, PinResult)> {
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
    let name = agent.name.as_ref().map(|names| {
        each(&|_, stated| {
            let is_named = stated.text("name").is_some_and(|own| names.iter().any(|name| *name == own));
            (!is_named).then(|| format!("is not the saved agent {}", names.join(" or ")))
        })
    });
    [kind, name].into_iter().flatten().filter_map(|answers| settle("the agent", answers.into_iter())).collect()
}

/// One recorded spec, to be held against the pins.
struct SpecVersion<'t> {
    setup: &'t Setup,
    record: &'t Record,
    doc: Doc<'t>,
    /// It is shown to have been in force for some turn.
    counts: bool,
}

fn spec(case: &Case<'_>) -> Vec<Finding> {
    let agent = &case.policy.agent;
    let (versions, unshown) = (versions(case), unshown_turns(case));
    if versions.is_empty() {
        return vec![Finding::new(&NOT_SHOWN, "the agent's spec is not in the evidence").because_withheld(false)];
    }
    let mut findings = Vec::from_iter(unshown);
    for (pointer, expected) in &agent.pins() {
        let what = if pointer.is_empty() { "the spec".to_owned() } else { format!("{pointer} in the spec") };
        findings.extend(settle_pin(what, &versions, |version| {
            let place = Setup::place_in(version.record.kind).unwrap_or_default();
            holds(version.record, version.doc.root(), &format!("{place}{pointer}"), expected)
        }));
    }
    let of_connectors = |version: &SpecVersion<'_>, judge: &dyn Fn(&[Connector]) -> PinResult| {
        if version.setup.legible { judge(&version.setup.connectors) } else { Content::Absent }
    };
    if let Some(pinned) = &agent.connectors {
        let judge = |connectors: &[Connector]| {
            let names: BTreeSet<_> = connectors.iter().map(|connector| connector.name.clone()).collect();
            Content::Present((names != *pinned).then(|| format!("is {:.200}", format!("{:?}", Vec::from_iter(&names)))))
        };
        findings.extend(settle_pin("the spec's list of connectors", &versions, |own| of_connectors(own, &judge)));
    }
    for tool in &agent.gated {
        let judge = |connectors: &[Connector]| gate(case, tool, connectors);
        findings.extend(settle_pin(format_args!("the gate on {tool}"), &versions, |own| of_connectors(own, &judge)));
    }
    let is_pinned =
        |server: &&&str| agent.connectors.is_some() || agent.gated.iter().any(|tool| tool.matches_server(server));
    findings.extend(case.in_force().mounted_outside.iter().filter(is_pinned).map(|server| {
        Finding::new(
            &NOT_SHOWN,
            format_args!("the session used the connector {server}, which was mounted outside its spec"),
        )
        .because_withheld(false)
        .advise("Find out which client mounted it. No spec says what it offered or gated.")
    }));
    findings
}

/// The specs that count for some turn. If some turn has none, then also the latest, as the best guess there is.
fn versions<'t>(case: &Case<'t>) -> Vec<SpecVersion<'t>> {
    let (trail, mut setups, mut is_complete) = (case.trail, BTreeMap::new(), !case.trail.turns.is_empty());
    for (_, shown) in case.in_force().each_turn() {
        is_complete &= shown.is_ok();
        if let Ok(shown) = shown {
            setups.entry(shown.version).or_insert((shown.setup, true));
        }
    }
    let guess =
        trail.setups.last().filter(|last| !is_complete && setups.values().all(|(own, _)| own.entry != last.entry));
    let holders = trail.records.iter().filter(|record| Setup::place_in(record.kind).is_some());
    let records: BTreeMap<_, _> =
        holders.map(|record| ((record.entry, record.kind == EntryKind::Session), record)).collect();
    let version = |(setup, counts): (&'t Setup, bool)| {
        let record = *records.get(&(setup.entry, setup.inline))?;
        Some(SpecVersion { setup, record, doc: Doc::parse(&record.value.json).ok()?, counts })
    };
    setups
        .into_values()
        .chain(guess.map(|setup| (setup, false)))
        .map(version)
        .collect::<Option<_>>()
        .unwrap_or_default()
}

/// One finding for all the turns for which no spec counts.
fn unshown_turns(case: &Case<'_>) -> Option<Finding> {
    let trail = case.trail;
    let unshown: Vec<_> = case.in_force().each_turn().filter_map(|(turn, shown)| Some((turn, shown.err()?))).collect();
    let withheld = unshown.iter().find(|(_, why)| **why == NotShown::Withheld);
    let (turn, why) = withheld.or(unshown.first())?;
    let message = format!(
        "no spec is shown to have been in force for {} of {}: {why}",
        unshown.len(),
        counted(trail.turns.len(), "turn")
    );
    let finding = Finding::new(&SPEC_NOT_SHOWN, message)
        .in_turn(trail.turn_name(*turn))
        .at(unshown.iter().take(ENTRIES_NAMED).map(|(turn, _)| trail[*turn].entry))
        .because_withheld(withheld.is_some());
    Some(if withheld.is_some() { finding.advise("Verify the bundle as it was before redaction.") } else { finding })
}

/// A pin is broken only by a spec that was in force. Any other that misses it leaves a doubt of its own, so that
/// accepting `spec-not-shown` does not accept every spec.
fn settle_pin(
    what: impl std::fmt::Display,
    versions: &[SpecVersion<'_>],
    judge: impl Fn(&SpecVersion<'_>) -> PinResult,
) -> Option<Finding> {
    let found = versions.iter().filter_map(|version| {
        let finding = match judge(version) {
            Content::Present(None) => return None,
            Content::Present(Some(fault)) if version.counts => Finding::new(&DIFFERS, format_args!("{what} {fault}")),
            Content::Present(Some(fault)) => {
                Finding::new(&CHANGED, format_args!("as it was last recorded, {what} {fault}"))
            }
            Content::Withheld => Finding::new(&NOT_SHOWN, format_args!("{what} is withheld")),
            Content::Absent => Finding::new(&NOT_SHOWN, format_args!("{what} is not in the evidence")),
        };
        Some(finding.at([version.setup.entry]))
    });
    found.min_by_key(|finding| std::cmp::Reverse(finding.code.status))
}

fn holds(record: &Record, root: Json<'_>, pointer: &str, expected: &AllowedValues) -> PinResult {
    let inside = format!("{pointer}/");
    let value = match root.pointer(pointer) {
        _ if record.value.withheld.iter().any(|part| part.starts_with(&inside)) => return Content::Withheld,
        None if record.value.may_hide(pointer) => return Content::Withheld,
        None => return Content::Present(Some("is not set".to_owned())),
        Some(value) => Value::of(value),
    };
    let has = |found: Option<Digest>, pins: &[Digest]| match (found, pins) {
        (None, _) => Content::Absent,
        (Some(found), _) if pins.contains(&found) => Content::Present(None),
        (Some(found), [pin]) => Content::Present(Some(format!("has the SHA-256 {found}, not {pin}"))),
        (Some(found), _) => Content::Present(Some(format!("has the SHA-256 {found}, which is not among those pinned"))),
    };
    match expected {
        AllowedValues::Value(pinned) => {
            let answers: Vec<_> = pinned.iter().map(|pinned| value.equals(&Value::literal(pinned))).collect();
            if answers.contains(&Some(true)) {
                Content::Present(None)
            } else if answers.contains(&None) {
                Content::Absent
            } else {
                Content::Present(Some(format!("is not {} pinned value", if pinned.len() > 1 { "a" } else { "the" })))
            }
        }
        AllowedValues::Sha256(pins) => has(value.text().map(Digest::of), pins),
        AllowedValues::CanonicalSha256(pins) => has(value.canonical_digest(), pins),
    }
}

fn gate(case: &Case<'_>, pattern: &ToolPattern, connectors: &[Connector]) -> PinResult {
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

fn schemas(pattern: &ToolPattern, pin: &AllowedValues, lists: &[(&Record, Doc<'_>)]) -> Option<Finding> {
    let own =
        lists.iter().filter(|(_, doc)| doc.root().text("server").is_some_and(|server| pattern.matches_server(&server)));
    let answers = own.flat_map(|(record, doc)| {
        let tools = doc.root().list("tools").enumerate();
        tools.filter(|(_, tool)| tool.text("name").is_some_and(|name| pattern.matches_name(&name))).map(
            move |(index, _)| (record.entry, holds(record, doc.root(), &format!("/tools/{index}/inputSchema"), pin)),
        )
    });
    settle(format_args!("the input schema of {pattern}"), answers).map(|finding| finding.about(pattern))
}
