//! No secret appears in the trail. Entries are searched as they stream past, and none is kept.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;

use super::case::{Case, ENTRIES_NAMED, named};
use super::uploads;
use crate::bundle::{Class, Content, Entry, EntryKind};
use crate::finding::{Check, Finding, Judgement};
use crate::policy::{Leak, Leaks, Scope};
use crate::trail::{StepKind, ToolId, ToolName, Trail};

crate::finding::codes! {
    FOUND = "leak-found", Leaks, Fail,
        "A canary, a pattern's match or a detector's match is in the trail.",
        "Treat it as disclosed, and do not publish this bundle whole. If it is no secret, list it under except in the rule.";
    NOT_SEARCHED = "leak-not-searched", Leaks, Unproven,
        "Some of the parts to search are withheld, or have too many levels of escapes.",
        "Verify the bundle as it was before redaction, or narrow the rule with `in` and `tools`.";
}

/// Something that a rule found in a part, or its failure to look.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Hit {
    entry: u32,
    /// For arguments, the call's place in its message.
    call: u32,
    rule: u32,
    scope: Scope,
    leak: Option<Leak>,
}

/// Where a part counts as being. What a turn repeats of its events counts as other.
pub(super) fn scope_of(entry: &Entry<'_>, class: Class) -> Scope {
    match (entry.kind, class, entry.event_type()) {
        (Some(EntryKind::Event), Class::Arguments, _) => Scope::Arguments,
        (Some(EntryKind::Event), Class::Results, _) => Scope::Results,
        (_, Class::Messages, "model.message") => Scope::Model,
        (_, Class::Messages, sent) if sent == "turn.created" || sent.starts_with("user.") => Scope::User,
        (Some(EntryKind::Event | EntryKind::Turn) | None, ..) => Scope::Other,
        _ => Scope::Setup,
    }
}

/// The place in its message of the call that a part belongs to.
pub(super) fn call_of(pointer: &str) -> Option<u32> {
    pointer.strip_prefix("/tool_calls/")?.split('/').next()?.parse().ok()
}

pub fn inspect(rules: &[Leaks], entry: &Entry<'_>) -> Vec<Hit> {
    let mut hits = Vec::new();
    let mut search = |scope: Scope, pointer: &str, text: Option<&str>| {
        for (rule, number) in rules.iter().zip(0..).filter(|(rule, _)| rule.scopes.contains(&scope)) {
            let start = hits.len();
            let mut report = |leak| {
                let hit = Hit { entry: entry.seq, call: call_of(pointer).unwrap_or(0), rule: number, scope, leak };
                if !hits[start..].contains(&hit) && hits.len() < start + ENTRIES_NAMED {
                    hits.push(hit);
                }
            };
            if !text.is_some_and(|text| rule.search(text, |leak| report(Some(leak)))) {
                report(None);
            }
        }
    };
    let is_wanted = |scope| rules.iter().any(|rule| rule.scopes.contains(&scope));
    search(scope_of(entry, Class::Other), "", Some(entry.body.raw()));
    entry.each_part(|pointer, class, content| match (scope_of(entry, class), content) {
        (scope, Content::Present(part)) if is_wanted(scope) => {
            search(scope, pointer, Some(&part.text().unwrap_or_else(|| part.json())));
            if scope == Scope::User {
                // Binary files would match a detector by chance.
                uploads::each_file(part, |_, bytes| {
                    bytes
                        .and_then(|bytes| crate::files::text_of(&bytes).ok())
                        .inspect(|text| search(scope, pointer, Some(text)));
                });
            }
        }
        (scope, Content::Withheld) => search(scope, pointer, None),
        _ => {}
    });
    hits
}

pub fn check(case: &Case<'_>, hits: &[Hit], judgement: &mut Judgement) {
    let trail = case.trail;
    let owners = if hits.is_empty() { HashMap::default() } else { owners(trail) };
    for (rule, number) in case.policy.leaks.iter().zip(0..).filter(|_| trail.events > 0) {
        let counts = |hit: &&Hit| {
            let owner =
                owners.get(&(hit.entry, hit.call)).filter(|_| matches!(hit.scope, Scope::Arguments | Scope::Results));
            // A result that answers no call could be any tool's.
            owner.map(|tool| &trail[*tool]).is_none_or(|tool| {
                let is_example = tool.is_system(ToolName::UI_HELP) && matches!(hit.leak, Some(Leak::Detected(_)));
                rule.covers(tool) && !is_example
            })
        };
        let mut found = BTreeMap::<_, (BTreeSet<_>, Vec<_>)>::new();
        for hit in hits.iter().filter(|hit| hit.rule == number).filter(counts) {
            let (scopes, entries) = found.entry(hit.leak).or_default();
            scopes.insert(hit.scope);
            entries.extend((entries.last() != Some(&hit.entry)).then_some(hit.entry));
        }
        let describe = |(leak, (mut scopes, entries)): (Option<Leak>, (BTreeSet<Scope>, Vec<u32>))| {
            // Turns repeat what was said in them.
            if scopes.len() > 1 {
                scopes.remove(&Scope::Other);
            }
            let places = scopes.iter().map(Scope::to_string).collect::<Vec<_>>().join(" and ");
            let count = if entries.len() > 1 { format!(", in {} entries", entries.len()) } else { String::new() };
            match leak {
                Some(leak) => Finding::new(&FOUND, format_args!("{leak} is in {places}{count}")),
                None => Finding::new(&NOT_SEARCHED, format_args!("{places} could not be searched{count}")),
            }
            .at(entries.into_iter().take(ENTRIES_NAMED))
        };
        let typo = case.typo(&NOT_SEARCHED, rule.tools.iter().flatten());
        judgement.ran(Check::Leaks, named(rule.name.as_deref(), found.into_iter().map(describe).chain(typo).collect()));
    }
}

/// The tool of each call, by its entry and its place there, and of each response.
fn owners(trail: &Trail) -> HashMap<(u32, u32), ToolId> {
    let calls = trail.steps.chunk_by(|one, next| one.entry == next.entry).flat_map(|steps| {
        let calls = steps
            .iter()
            .filter_map(|step| if let StepKind::Call(call) = step.kind { Some((step.entry, call.tool)) } else { None });
        calls.zip(0..).map(|((entry, tool), place)| ((entry, place), tool))
    });
    let responses =
        trail.attempts.iter().filter_map(|attempt| Some(((trail[attempt.response?].entry, 0), attempt.tool)));
    calls.chain(responses).collect()
}
