//! The page that shows two runs side by side.

use askama::Template;

use super::arguments::Arguments;
use super::banner::{self, Banner};
use super::remedy::remedy;
use super::{Frame, Invocation, plain};
use crate::bundle::MadeBy;
use crate::checks::origin::Origin;
use crate::compare::{ComparedRow, ComparedSection, Comparison, DETAILED, Divergence};
use crate::error::{Context, Result};
use crate::finding::{Check, Finding, Verdict};
use crate::show::words;
use crate::verify::{Outcome, Terms};

/// The differing rows of a section that are open from the start.
const OPEN_ROWS: usize = 20;

/// What the page calls the baseline and the candidate.
const SIDES: [&str; 2] = ["old", "new"];

/// The tone and the words of a row's badge.
type RowBadge = (&'static str, &'static str);

#[derive(Template)]
#[template(path = "show/templates/compare.html", config = "src/show/askama.toml")]
pub struct ComparisonPage<'c> {
    frame: Frame,
    comparison: &'c Comparison,
    invocation: &'c Invocation,
    banner: Banner,
}

impl<'c> ComparisonPage<'c> {
    /// The page's text.
    pub fn of(terms: &Terms, comparison: &'c Comparison, invocation: &'c Invocation) -> Result<String> {
        let frame = Frame::new(include_str!("../templates/compare.css"), invocation.command.clone(), terms.now);
        let mut assumptions = banner::of_policy(&terms.policy, &comparison.outcomes);
        if comparison.ignored > 0 {
            assumptions
                .push(format!("It ignores {} that the runs have.", words::several(comparison.ignored, "difference")));
        }
        let banner = Banner::new(&terms.policy, &comparison.outcomes, assumptions);
        Self { frame, comparison, invocation, banner }.render().context("cannot write the page")
    }

    /// A section's rows, under the headings that they are folded under. Those with none are shown at once.
    fn groups(&self, section: &'c ComparedSection) -> Vec<(&'static str, Vec<(&'c ComparedRow, RowBadge)>)> {
        let divergence = self.comparison.divergence.as_ref().filter(|_| section.check == Check::Protocol);
        let [mut open, mut others, mut echoes, mut agreeing] = [const { Vec::new() }; 4];
        for (place, row) in section.rows.iter().enumerate() {
            let is_silent = divergence.is_some_and(|divergence| divergence.silent_writes.contains(&place));
            let standing = match row.verdict {
                Verdict::Pass if is_silent => ("unproven", "same reply, but the servers differ after it"),
                Verdict::Pass => ("pass", "agrees"),
                Verdict::Fail => ("fail", "differs"),
                Verdict::Unproven | Verdict::Error => ("unproven", "unproven"),
            };
            // A reading that lists no place only carries on an earlier difference.
            let is_new = section.check != Check::Outcome || !row.fields.is_empty();
            let group = if divergence.is_some_and(|divergence| divergence.echoes.contains(&place)) {
                &mut echoes
            } else if row.verdict == Verdict::Pass && !is_silent {
                &mut agreeing
            } else if is_new && open.len() < OPEN_ROWS {
                &mut open
            } else {
                &mut others
            };
            group.push((row, standing));
        }
        vec![
            ("", open),
            ("Later reads, which may only echo the first difference", echoes),
            ("Others that do not agree", others),
            ("Those that agree", agreeing),
        ]
    }

    /// Notes on the comparison, in the page's names for the two runs.
    fn told(&self, notes: &[String]) -> String {
        let sides = crate::compare::SIDES.into_iter().zip(SIDES);
        sides.fold(notes.join(" "), |text, (side, name)| text.replace(&format!("he {side}"), &format!("he {name} run")))
    }

    /// What keeps "calls that agree" from being read as calls that did the same.
    fn silent_writes(&self, section: &ComparedSection) -> Option<String> {
        let count = self.comparison.divergence.as_ref()?.silent_writes.len();
        (count > 0 && section.check == Check::Protocol)
            .then(|| format!("That counts {} after which the servers differ.", words::several(count, "change")))
    }

    fn arguments(&self, text: &str) -> Arguments {
        Arguments::of(text)
    }

    fn verdict_of(&self, check: &Check) -> Verdict {
        self.comparison.outcomes[1].judgement.checks().get(check).copied().unwrap_or(Verdict::Unproven)
    }

    fn headline(&self) -> &'static str {
        let failed = |check| self.verdict_of(&check) == Verdict::Fail;
        let has_accepted = self.comparison.outcomes.iter().any(|side| side.judgement.accepted().next().is_some());
        match self.comparison.verdict() {
            Verdict::Pass if self.banner.tone == "unsigned" => "The runs agree, but anyone could have made them",
            Verdict::Pass if has_accepted => plain::ACCEPTED,
            Verdict::Pass if self.comparison.ignored > 0 => "The same, but for differences that the policy ignores",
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
        // Where the state differs first, the calls that differ come after it.
        let state_leads = self.comparison.divergence.as_ref().is_some_and(|divergence| divergence.is_in_state);
        let is_later = |finding: &Finding| state_leads && finding.code.check == Check::Protocol;
        findings.sort_by_key(|(_, finding)| (std::cmp::Reverse(finding.status()), is_later(finding)));
        findings
    }
}

impl ComparedSection {
    fn heading(&self) -> [&'static str; 2] {
        match self.check {
            Check::Tools => ["Tools", "Each tool’s description, schemas and annotations."],
            Check::Protocol => ["Calls", "Each MCP call’s arguments and result."],
            _ => ["Outcome", "The state as it was read. A difference is listed where it first shows."],
        }
    }
}

impl Divergence {
    fn heading(&self) -> &'static str {
        match self.calls.len() {
            0 => "The data differs, with no change to account for it",
            1 => "The first call after which the servers differ",
            _ => "The servers first differ after one of these calls",
        }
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
