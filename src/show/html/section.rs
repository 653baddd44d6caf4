//! All that a page says of one piece of evidence.

use askama::Template;

use super::arguments::Arguments;
use super::banner::{self, Banner};
use super::folds::Folded;
use super::map::Map;
use super::remedy::remedy;
use super::{Invocation, plain, track};
use crate::bundle::{Content, MadeBy};
use crate::finding::{Check, Finding, Verdict};
use crate::report::text::summary;
use crate::report::writes;
use crate::sets;
use crate::show::timeline::{Row, RowKind, Timeline, WriteTag, WriteView};
use crate::show::{Shown, words};
use crate::verify::{Outcome, Terms};

/// Characters of one message, set of arguments or result. `show --all` has the rest.
const EXCERPT: usize = 10_000;

/// Items of each list that are drawn at once.
const ROWS: usize = 500;
const CARDS: usize = 100;

/// Rows, and cards, that one finding links to.
const LINKS: usize = 20;

#[derive(Template)]
#[template(path = "show/templates/section.html", config = "src/show/askama.toml")]
pub struct PageSection<'a> {
    pub outcome: &'a Outcome,
    pub timeline: Option<&'a Timeline<'a>>,
    /// The gravest first. They are never folded away, and nor are the writes that they are about.
    pub findings: Vec<&'a Finding>,
    /// For each finding, the numbers and the tools of its writes.
    cards: Vec<Vec<(usize, String)>>,
    pub changes: Folded<WriteView<'a>>,
    /// The writes of evidence that has no timeline.
    listed_writes: Folded<writes::WriteRow<'a>>,
    /// By entry.
    pub rows: Folded<&'a Row<'a>>,
    pub invocation: &'a Invocation,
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

impl<'a> PageSection<'a> {
    pub fn new(
        terms: &'a Terms,
        invocation: &'a Invocation,
        shown: &'a Shown,
        timeline: Option<&'a Timeline<'a>>,
        prefix: String,
    ) -> Self {
        let (outcome, findings) = (&shown.outcome, shown.findings());
        let rows = timeline.iter().flat_map(|timeline| &timeline.rows).filter(|row| row.is_notable());
        let is_unaltered = outcome.judgement.checks().get(&Check::Integrity) != Some(&Verdict::Fail);
        let listed_writes =
            if timeline.is_none() && is_unaltered { writes::WriteRow::all_of(outcome) } else { Vec::new() };
        let changes = timeline.filter(|_| judges_approvals(outcome)).map(Timeline::changes).unwrap_or_default();
        let mut cards = vec![Vec::new(); findings.len()];
        for (change, number) in changes.iter().zip(1..) {
            change.findings.iter().for_each(|finding| cards[*finding].push((number, change.write.tool.clone())));
        }
        Self {
            changes: Folded::new((1..).zip(changes), CARDS, |change| !change.findings.is_empty()),
            listed_writes: Folded::new((1..).zip(listed_writes), ROWS, |row| !row.codes.is_empty()),
            rows: Folded::new(rows.map(|row| (row.entry as usize, row)), ROWS, |_| false),
            findings,
            cards,
            outcome,
            timeline,
            invocation,
            terms,
            prefix,
        }
    }

    pub fn has_folds(&self) -> bool {
        self.changes.is_long() || self.listed_writes.is_long() || self.rows.is_long()
    }

    fn banner(&self) -> Banner {
        let (policy, outcomes) = (&self.terms.policy, std::slice::from_ref(self.outcome));
        let assumptions = match self.timeline {
            Some(timeline) if self.judges_changes() => banner::of_session(policy, timeline),
            _ => banner::of_policy(policy, outcomes),
        };
        Banner::new(policy, outcomes, assumptions)
    }

    /// A message of ours, as a sentence.
    fn told(&self, message: &str) -> String {
        words::sentence(&self.invocation.public(message))
    }

    /// Whether it is the subject of its page, and not a part of a set's.
    fn stands_alone(&self) -> bool {
        self.prefix.is_empty() && !sets::is_set(self.outcome)
    }

    pub fn judges_changes(&self) -> bool {
        self.timeline.is_some() && judges_approvals(self.outcome)
    }

    fn id_of(&self, row: &Row<'_>) -> String {
        format!("{}{}", self.prefix, row.anchor())
    }

    /// The first cards of the finding at this place.
    fn cards_of(&self, index: &usize) -> impl Iterator<Item = &(usize, String)> {
        self.cards.get(*index).into_iter().flatten().take(LINKS)
    }

    /// The rows that the finding at this place rests on.
    fn cited_rows(&self, index: &usize) -> Vec<&Row<'a>> {
        let Some(timeline) = self.timeline else { return Vec::new() };
        let places = timeline.citations.get(*index).into_iter().flat_map(|citation| &citation.rows);
        places.map(|place| &timeline.rows[*place]).collect()
    }

    /// The arguments of a call by name, where its text would be cut short.
    fn long_arguments(&self, row: &Row<'_>) -> Arguments {
        match &row.text {
            Content::Present(text) if row.kind == RowKind::Call && text.len() > EXCERPT => Arguments::of(&text.load()),
            _ => Arguments::default(),
        }
    }

    fn arguments(&self, row: &Row<'_>) -> Arguments {
        if let Content::Present(text) = &row.text { Arguments::of(&text.load()) } else { Arguments::default() }
    }

    fn gravest_of(&self, change: &WriteView<'_>) -> Option<usize> {
        change.findings.first().copied()
    }

    /// The finding at this place, with its number on the page.
    fn finding(&self, index: Option<usize>) -> Option<(usize, &Finding)> {
        Some((index? + 1, *self.findings.get(index?)?))
    }

    fn faults_approval(&self, change: &WriteView<'_>) -> bool {
        self.finding(self.gravest_of(change)).is_some_and(|(_, finding)| finding.code.check == Check::Approvals)
    }

    fn first_finding_of(&self, check: &Check) -> Option<usize> {
        self.findings.iter().position(|finding| finding.code.check == *check).map(|index| index + 1)
    }

    fn classes(&self, row: &Row<'_>) -> String {
        let is_key = row.write.is_some() || row.is_decision() || row.finding.is_some() || row.kind == RowKind::Reading;
        let classes = [
            Some(row.kind.name()),
            row.write.map(|_| "write"),
            (is_key || row.is_sandbox() || row.kind == RowKind::Turn).then_some("key"),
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
            Content::Present(self.invocation.public(&self.outcome.path)),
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
            let withheld = format!("{}, with settings and details that no page shows", words::grouped(bundle.withheld));
            add("Parts withheld in all", false, known((bundle.withheld > 0).then_some(withheld)));
            add("Signer’s key", true, Content::Present(bundle.sealed_by.to_string()));
            add("Fingerprint of the record", true, Content::Present(bundle.head.to_string()));
        } else if self.outcome.bundle.is_none() && !sets::is_set(self.outcome) {
            add("Read as", false, known(self.outcome.format.map(|_| summary(self.outcome))));
        }
        add("Time-stamped", false, known(self.outcome.stamped_at.map(words::date_and_time)));
        add("Policy (SHA-256)", true, known(self.terms.policy.digest().map(|digest| digest.to_string())));
        facts
    }

    /// It counts the marks, since one mark can stand for several parts, and many parts have none.
    fn withheld(&self) -> Option<String> {
        let timeline =
            self.timeline.filter(|_| self.outcome.bundle.as_ref().is_some_and(|bundle| bundle.withheld > 0))?;
        Some(match timeline.rows.iter().filter(|row| row.is_notable() && row.text == Content::Withheld).count() {
            0 => "Some content was withheld, none of it from the timeline.".to_owned(),
            rows => format!(
                "Some content was withheld, and is marked so in {} of the timeline.",
                words::several(rows, "row")
            ),
        })
    }
}

fn judges_approvals(outcome: &Outcome) -> bool {
    outcome.judgement.checks().contains_key(&Check::Approvals)
}
