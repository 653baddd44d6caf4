//! All that a page says of one piece of evidence.

use askama::Template;

use super::folds::Folded;
use super::map::Map;
use super::{plain, track};
use crate::bundle::{Content, MadeBy};
use crate::finding::{Check, Finding, Verdict};
use crate::report::text::summary;
use crate::sets;
use crate::show::timeline::{Change, Kind, Row, Timeline, WriteTag};
use crate::show::{Shown, words};
use crate::verify::{Outcome, Terms, Write};

/// Characters of one message, set of arguments or result. `show --all` has the rest.
const EXCERPT: usize = 10_000;

/// Items of each list that are drawn at once.
const ROWS: usize = 500;
const CARDS: usize = 100;

/// Entries that one finding links to.
const LINKS: usize = 20;

#[derive(Template)]
#[template(path = "show/templates/section.html", config = "src/show/askama.toml")]
pub struct Section<'a> {
    pub outcome: &'a Outcome,
    pub timeline: Option<&'a Timeline<'a>>,
    pub findings: Folded<&'a Finding>,
    pub changes: Folded<Change<'a>>,
    /// The writes of evidence that has no timeline.
    listed_writes: Folded<&'a Write>,
    /// By entry, and whether it is the first row for that entry.
    pub rows: Folded<(&'a Row<'a>, bool)>,
    by_gravity: Vec<&'a Finding>,
    terms: &'a Terms,
    /// What starts each id, where a page has several sections.
    prefix: String,
}

/// A line among the particulars.
pub struct Fact {
    name: &'static str,
    /// `None` if it was withheld.
    value: Option<String>,
    is_code: bool,
}

impl<'a> Section<'a> {
    pub fn new(terms: &'a Terms, shown: &'a Shown, timeline: Option<&'a Timeline<'a>>, prefix: String) -> Self {
        let (outcome, by_gravity) = (&shown.outcome, shown.findings());
        let mut previous = None;
        let rows = timeline.iter().flat_map(|timeline| &timeline.rows).filter(|row| row.is_notable());
        let rows = rows.map(|row| (row.entry as usize, (row, previous.replace(row.entry) != Some(row.entry))));
        let is_unaltered = outcome.judgement.checks().get(&Check::Integrity) != Some(&Verdict::Fail);
        let listed_writes = outcome.writes.iter().filter(|_| timeline.is_none() && is_unaltered);
        Self {
            findings: Folded::new((1..).zip(by_gravity.iter().copied()), CARDS),
            changes: Folded::new((1..).zip(timeline.map(Timeline::changes).unwrap_or_default()), CARDS),
            listed_writes: Folded::new((1..).zip(listed_writes), ROWS),
            rows: Folded::new(rows, ROWS),
            outcome,
            timeline,
            by_gravity,
            terms,
            prefix,
        }
    }

    pub fn has_folds(&self) -> bool {
        self.findings.is_long() || self.changes.is_long() || self.listed_writes.is_long() || self.rows.is_long()
    }

    /// Whether it is the subject of its page, and not a part of a set's.
    fn stands_alone(&self) -> bool {
        self.prefix.is_empty() && !sets::is_set(self.outcome)
    }

    pub fn judges_changes(&self) -> bool {
        self.timeline.is_some() && self.outcome.judgement.checks().contains_key(&Check::Approvals)
    }

    /// Whether a link to this entry would lead anywhere.
    fn shows(&self, entry: &u32) -> bool {
        self.timeline.is_some_and(|timeline| timeline.rows_of(*entry).iter().any(Row::is_notable))
    }

    /// The finding at this place, with its number on the page.
    fn finding(&self, index: Option<usize>) -> Option<(usize, &Finding)> {
        Some((index? + 1, *self.by_gravity.get(index?)?))
    }

    fn faults_approval(&self, change: &Change<'_>) -> bool {
        self.finding(change.finding()).is_some_and(|(_, finding)| finding.code.check == Check::Approvals)
    }

    fn first_finding_of(&self, check: &Check) -> Option<usize> {
        self.by_gravity.iter().position(|finding| finding.code.check == *check).map(|index| index + 1)
    }

    fn classes(&self, row: &Row<'_>) -> String {
        let is_key = row.write.is_some() || row.is_decision() || row.finding.is_some() || row.kind == Kind::Reading;
        let classes = [
            Some(row.kind.name()),
            row.write.map(|_| "write"),
            (is_key || row.is_sandbox() || row.kind == Kind::Turn).then_some("key"),
            self.timeline.and_then(|timeline| timeline.subagent(row)).map(|_| "sub"),
            self.finding(row.finding).map(|(_, finding)| finding.status().name()),
        ];
        classes.into_iter().flatten().collect::<Vec<_>>().join(" ")
    }

    pub fn title(&self) -> Content<String> {
        self.timeline.map_or(Content::Absent, Timeline::title)
    }

    fn facts(&self) -> Vec<Fact> {
        let mut facts = Vec::new();
        let mut add = |name, is_code, value: Content<String>| {
            facts.extend((value != Content::Absent).then(|| Fact { name, value: value.present(), is_code }));
        };
        let known = |value: Option<String>| value.map_or(Content::Absent, Content::Present);
        add("Title", false, self.title());
        add("Agent", false, known(self.timeline.and_then(|timeline| timeline.session_field("/agent/name").present())));
        add(
            if sets::is_set(self.outcome) { "Folder" } else { "File" },
            true,
            Content::Present(self.outcome.path.clone()),
        );
        if let Some((timeline, bundle)) = self.timeline.zip(self.outcome.bundle.as_ref()) {
            let (usage, or_unknown) = (timeline.usage(), |known: Option<String>| known.unwrap_or("unknown".to_owned()));
            add("Session", true, known(self.outcome.session.clone()));
            add(
                "Began",
                false,
                known(timeline.trail.turns.iter().filter_map(|turn| turn.created).min().map(words::moment)),
            );
            if !matches!(bundle.made_by, MadeBy::Replay | MadeBy::Witness) {
                let size =
                    format!("{} and {}", words::several(bundle.turns, "turn"), words::several(bundle.events, "event"));
                add("Length", false, Content::Present(size));
                add("Model usage", false, Content::Present(or_unknown(usage.tokens())));
                add("Estimated cost", false, Content::Present(or_unknown(usage.cost())));
            }
            let source = match bundle.made_by {
                MadeBy::Record => "Recorded from the server",
                MadeBy::Import => "Imported from a log",
                MadeBy::Replay => "A replay of recorded calls",
                MadeBy::Witness => "A segment of a witness’s log",
                MadeBy::Unknown => "Made by a later release",
            };
            let version = bundle.server_version.iter().map(|version| format!(" (TrueForge {version})"));
            add("Source", false, Content::Present([source.to_owned()].into_iter().chain(version).collect()));
            add("Sealed, by the signer’s clock", false, Content::Present(words::date_and_time(bundle.sealed_at)));
            add("Signer’s key", true, Content::Present(bundle.sealed_by.to_string()));
            add("Fingerprint of the record", true, Content::Present(bundle.head.to_string()));
        } else if self.outcome.bundle.is_none() && !sets::is_set(self.outcome) {
            add("Read as", false, known(self.outcome.format.map(|_| summary(self.outcome))));
        }
        add("Policy (SHA-256)", true, known(self.terms.policy.digest().map(|digest| digest.to_string())));
        facts
    }

    fn withheld(&self) -> usize {
        self.timeline.and(self.outcome.bundle.as_ref()).map_or(0, |bundle| bundle.withheld)
    }
}
