//! The page that shows two runs side by side.

use askama::Template;

use super::Frame;
use super::plain;
use crate::bundle::MadeBy;
use crate::checks::origin::Origin;
use crate::compare::{Comparison, LISTED, Row, SIDES, Section};
use crate::error::{Context, Result};
use crate::finding::{Check, Finding, Verdict};
use crate::verify::Outcome;

/// The differing rows of a section that are open from the start.
const OPEN_ROWS: usize = 20;

/// The findings that are open from the start.
const OPEN_FINDINGS: usize = 5;

#[derive(Template)]
#[template(path = "show/templates/compare.html", config = "src/show/askama.toml")]
pub struct ComparisonPage<'c> {
    frame: Frame,
    comparison: &'c Comparison,
}

impl<'c> ComparisonPage<'c> {
    /// The page's text. `command` makes the same comparison again.
    pub fn of(comparison: &'c Comparison, command: String, now: jiff::Timestamp) -> Result<String> {
        let frame = Frame::new(include_str!("../templates/compare.css"), command, now);
        Self { frame, comparison }.render().context("cannot write the page")
    }

    fn verdict_of(&self, check: &Check) -> Verdict {
        self.comparison.outcomes[1].judgement.checks().get(check).copied().unwrap_or(Verdict::Unproven)
    }

    fn headline(&self) -> &'static str {
        let failed = |check| self.verdict_of(&check) == Verdict::Fail;
        let has_accepted = self.comparison.outcomes.iter().any(|side| side.judgement.accepted().next().is_some());
        match self.comparison.verdict() {
            Verdict::Pass if has_accepted => plain::ACCEPTED,
            Verdict::Pass => "The same tools, the same replies and the same outcome",
            _ if failed(Check::Outcome) && self.verdict_of(&Check::Protocol) == Verdict::Pass => {
                "The replies are the same, but the outcome is not"
            }
            _ if failed(Check::Protocol) => "The calls or their results differ",
            _ if failed(Check::Outcome) => "The outcome differs",
            _ if failed(Check::Tools) => "The tools have changed",
            Verdict::Fail => "A bundle fails verification",
            Verdict::Error => "A bundle could not be judged",
            Verdict::Unproven => "No difference was found, but the evidence cannot rule one out",
        }
    }

    fn sides(&self) -> impl Iterator<Item = (&'static str, &'c Outcome, &'c str)> {
        let comparison = self.comparison;
        (0..2).map(|side| (SIDES[side], &comparison.outcomes[side], comparison.servers[side].as_str()))
    }

    /// Every finding with its side, the worst first.
    fn findings(&self) -> Vec<(&'static str, &'c Finding)> {
        let of_side = |(side, outcome, _): (_, &'c Outcome, _)| {
            outcome.judgement.findings().iter().map(move |finding| (side, finding))
        };
        let mut findings: Vec<_> = self.sides().flat_map(of_side).collect();
        findings.sort_by_key(|(_, finding)| std::cmp::Reverse(finding.status()));
        findings
    }
}

impl Section {
    fn heading(&self) -> [&'static str; 2] {
        match self.check {
            Check::Tools => ["Tools", "Each tool’s description, schemas and annotations."],
            Check::Protocol => ["Calls", "Each MCP call’s arguments and result."],
            _ => ["Outcome", "The state as it was read. A difference is listed where it first shows."],
        }
    }

    /// The rows to show at once, the other ones that do not agree, and those that do.
    fn groups(&self) -> [Vec<&Row>; 3] {
        let (agreeing, mut differing): (Vec<_>, Vec<_>) =
            self.rows.iter().partition(|row| row.verdict == Verdict::Pass);
        // A reading that lists no place only carries on an earlier difference.
        let is_news = |row: &Row| self.check != Check::Outcome || !row.fields.is_empty();
        let open = differing.extract_if(.., |row| is_news(row)).take(OPEN_ROWS).collect();
        [open, differing, agreeing]
    }
}

fn kind_of(outcome: &Outcome) -> &'static str {
    match outcome.bundle.as_ref().map(|bundle| bundle.made_by) {
        Some(MadeBy::Replay) => "A replay",
        Some(MadeBy::Record) => "A recorded session",
        Some(MadeBy::Import) => "An imported session",
        Some(MadeBy::Witness | MadeBy::Unknown) => "Neither a session nor a replay",
        None => "Not an intact bundle",
    }
}

fn origin_of(outcome: &Outcome) -> String {
    match &outcome.origin {
        Some(Origin::Sealed(signer) | Origin::Listed(signer)) => signer.to_string(),
        Some(Origin::Server) => "It matches the live server".to_owned(),
        Some(Origin::Waived) => "Waived: anyone could have made it".to_owned(),
        None => "Not established".to_owned(),
    }
}
