//! No secret appears in the trail. Entries are searched as they stream past, and none is kept.

mod file_text;
mod hidden;

use std::collections::{BTreeMap, BTreeSet};

use file_text::Encoding;
use foldhash::HashMap;

use super::case::{Case, ENTRIES_NAMED, named};
use super::uploads;
use crate::bundle::{Class, Content, Entry, EntryKind};
use crate::finding::{Check, Finding, Judgement};
use crate::policy::{Leak, LeakScope, Leaks};
use crate::trail::{StepKind, ToolId, ToolName, Trail};

crate::finding::codes! {
    FOUND = "leak-found", Leaks, Fail,
        "A canary, a pattern's match or a detector's match is in the trail.",
        "Treat it as disclosed, and do not publish this bundle whole. If it is no secret, list it under except in the rule.";
    NOT_SEARCHED = "leak-not-searched", Leaks, Unproven,
        "Something to search is withheld, was cut short by the server, is not text, or has too many levels of escapes.",
        "Verify the bundle as it was before redaction, or narrow the rule with `in` and `tools`.";
}

/// Something that a rule found in a part, or its failure to look.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Hit {
    entry: u32,
    /// For arguments, the call's place in its message.
    call: u32,
    rule: usize,
    scope: LeakScope,
    found: SearchResult,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum SearchResult {
    Unsearched(Unsearched),
    Leak(Leak),
}

/// Why a search did not cover all of a part.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Unsearched {
    Withheld,
    Preview,
    BinaryFile,
    UnnamedEncoding,
    UnreadableFile,
    Escapes,
    NotKept,
}

impl Unsearched {
    fn why(self) -> &'static str {
        match self {
            Self::Withheld => "it is withheld",
            Self::Preview => "TrueForge stored only its start and its end",
            Self::BinaryFile => "an attached file is not text",
            Self::UnnamedEncoding => "an attached file is not UTF-8, and the rule looks for more than ASCII",
            Self::UnreadableFile => "an attached file does not carry its content as base64",
            Self::NotKept => "the witness's log does not hold it",
            Self::Escapes => "it has too many levels of escapes",
        }
    }

    fn advice(self) -> &'static str {
        match self {
            Self::Withheld => "Verify the bundle as it was before redaction, or narrow the rule with `in` and `tools`.",
            Self::Preview => "Search the whole result at its source, or narrow the rule with `in` and `tools`.",
            _ => "Look through it yourself, or narrow the rule with `in` and `tools`.",
        }
    }
}

/// Where a part counts as being. What a turn repeats of its events counts as other.
pub(super) fn scope_of(entry: &Entry<'_>, class: Class) -> LeakScope {
    match (entry.kind, class, entry.event_type()) {
        (Some(EntryKind::Event), Class::Arguments, _) => LeakScope::Arguments,
        (Some(EntryKind::Event), Class::Results, _) => LeakScope::Results,
        (_, Class::Messages, "model.message") => LeakScope::Model,
        (_, Class::Messages, sent) if sent == "turn.created" || sent.starts_with("user.") => LeakScope::User,
        (Some(EntryKind::Event | EntryKind::Turn) | None, ..) => LeakScope::Other,
        _ => LeakScope::Setup,
    }
}

/// The place in its message of the call that a part belongs to.
pub(super) fn call_of(pointer: &str) -> Option<u32> {
    pointer.strip_prefix("/tool_calls/")?.split('/').next()?.parse().ok()
}

pub fn inspect(rules: &[&Leaks], entry: &Entry<'_>) -> Vec<Hit> {
    let mut hits = Vec::new();
    let mut search = |scope: LeakScope, pointer: &str, content: Content<Searchable<'_>>| {
        for rule in rules.iter().filter(|rule| rule.scopes.contains(&scope)) {
            let start = hits.len();
            let mut report = |found| {
                let hit =
                    Hit { entry: entry.seq, call: call_of(pointer).unwrap_or(0), rule: rule.number, scope, found };
                if !hits[start..].contains(&hit) && hits.len() < start + ENTRIES_NAMED {
                    hits.push(hit);
                }
            };
            let unsearched = match content {
                Content::Present(searchable) => searchable.search(rule, |leak| report(SearchResult::Leak(leak))),
                Content::Withheld => Some(Unsearched::Withheld),
                Content::Absent => Some(Unsearched::UnreadableFile),
            };
            unsearched.map(SearchResult::Unsearched).into_iter().for_each(report);
        }
    };
    let is_wanted = |scope| rules.iter().any(|rule| rule.scopes.contains(&scope));
    search(scope_of(entry, Class::Other), "", Content::Present(Searchable::Text(entry.body.raw())));
    entry.each_part(|pointer, class, content| match (scope_of(entry, class), content) {
        (scope, Content::Present(part)) if is_wanted(scope) => {
            let text = part.text().unwrap_or_else(|| part.json());
            let is_cut = scope == LeakScope::Results && Trail::is_preview(&text);
            search(
                scope,
                pointer,
                Content::Present(if is_cut { Searchable::Preview(&text) } else { Searchable::Text(&text) }),
            );
            if scope == LeakScope::User {
                uploads::each_file(part, |_, bytes| match bytes.map(file_text::decode) {
                    Some((encoding, texts)) => {
                        search(scope, pointer, Content::Present(Searchable::File(encoding, &texts)))
                    }
                    None => search(scope, pointer, Content::Absent),
                });
            }
        }
        (scope, Content::Withheld) => search(scope, pointer, Content::Withheld),
        _ => {}
    });
    hits
}

#[derive(Clone, Copy)]
enum Searchable<'a> {
    Text(&'a str),
    /// What the server kept of a long result.
    Preview(&'a str),
    /// Each likely reading of an attached file.
    File(Encoding, &'a [String]),
}

impl Searchable<'_> {
    /// Reports each leak, and says why the search was not whole if it was not.
    fn search(self, rule: &Leaks, mut report: impl FnMut(Leak)) -> Option<Unsearched> {
        // A pattern or a detector would match the bytes of a binary file by chance.
        let is_binary = matches!(self, Self::File(Encoding::Binary, _));
        let mut report = |leak| {
            if !is_binary || matches!(leak, Leak::Canary(_)) {
                report(leak);
            }
        };
        let all_unescaped = match self {
            Self::Text(text) | Self::Preview(text) => rule.search(text, report),
            Self::File(_, texts) => texts.iter().filter(|text| !rule.search(text, &mut report)).count() == 0,
        };
        match self {
            Self::Preview(_) => Some(Unsearched::Preview),
            Self::File(Encoding::Binary, _) => Some(Unsearched::BinaryFile),
            Self::File(Encoding::Unnamed, _) if !rule.is_ascii => Some(Unsearched::UnnamedEncoding),
            _ => (!all_unescaped).then_some(Unsearched::Escapes),
        }
    }
}

pub fn check(case: &Case<'_>, hits: &[Hit], judgement: &mut Judgement) {
    let trail = case.trail;
    let owners = if hits.is_empty() { HashMap::default() } else { owners(trail) };
    for rule in case.policy.leaks.iter().filter(|_| trail.events > 0) {
        let counts = |hit: &&Hit| {
            let owner = owners
                .get(&(hit.entry, hit.call))
                .filter(|_| matches!(hit.scope, LeakScope::Arguments | LeakScope::Results));
            // A result that answers no call could be any tool's.
            owner.map(|tool| &trail[*tool]).is_none_or(|tool| {
                let is_example =
                    tool.is_system(ToolName::UI_HELP) && matches!(hit.found, SearchResult::Leak(Leak::Detected(_)));
                rule.covers(tool) && !is_example
            })
        };
        let mut found = BTreeMap::<_, (BTreeSet<_>, Vec<_>)>::new();
        for hit in hits.iter().filter(|hit| hit.rule == rule.number).filter(counts) {
            let (scopes, entries) = found.entry(hit.found).or_default();
            scopes.insert(hit.scope);
            entries.extend((entries.last() != Some(&hit.entry)).then_some(hit.entry));
        }
        let describe = |(found, (mut scopes, entries)): (SearchResult, (BTreeSet<LeakScope>, Vec<u32>))| {
            // Turns repeat what was said in them.
            if scopes.len() > 1 {
                scopes.remove(&LeakScope::Other);
            }
            let places = scopes.iter().map(LeakScope::to_string).collect::<Vec<_>>().join(" and ");
            let count = if entries.len() > 1 { format!(", in {} entries", entries.len()) } else { String::new() };
            match found {
                SearchResult::Leak(leak) => Finding::new(&FOUND, format_args!("{leak} is in {places}{count}")),
                SearchResult::Unsearched(unsearched) => {
                    let message = format!("{places} could not be searched{count}: {}", unsearched.why());
                    let finding = Finding::new(&NOT_SEARCHED, message).advise(unsearched.advice());
                    finding.because_withheld(unsearched == Unsearched::Withheld)
                }
            }
            .at(entries.into_iter().take(ENTRIES_NAMED))
        };
        let typo = case.typo(&NOT_SEARCHED, rule.tools.iter().flatten());
        let findings = found.into_iter().map(describe).chain(hidden::findings(trail, rule)).chain(typo);
        judgement.ran(Check::Leaks, named(rule.name.as_deref(), findings.collect()));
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
