//! A set's page: the summary of a period, above the table of its sessions.

use std::cmp::Reverse;

use askama::Template;
use foldhash::HashMap;
use jiff::Timestamp;

use super::banner::{self, Banner};
use super::chart::Chart;
use super::member::{CitedWrite, MemberCard};
use super::remedy::remedy;
use super::section::PageSection;
use super::{Frame, Invocation, plain};
use crate::acceptance::Status;
use crate::finding::{Finding, Verdict};
use crate::report::writes::{Total, Writes};
use crate::report::{Report, groups, worst_first};
use crate::sets;
use crate::show::{Shown, words};
use crate::verify::{Outcome, Terms};

#[derive(Template)]
#[template(path = "show/templates/index.html", config = "src/show/askama.toml")]
pub struct PeriodPage<'a> {
    frame: Frame,
    invocation: &'a Invocation,
    report: &'a Report,
    banner: Banner,
    /// The result for the folder as a whole, if the files are in one.
    folder: Option<PageSection<'a>>,
    members: Vec<MemberCard<'a>>,
    writes: Writes<'a>,
    names_no_key: bool,
}

/// The findings that share a status, a code and a tool.
struct GroupCard<'a> {
    status: Status,
    about: Option<String>,
    first: &'a Finding,
    lines: Vec<GroupLine<'a>>,
    /// For each different piece of advice, its first finding.
    advised: Vec<&'a Finding>,
}

struct GroupLine<'a> {
    finding: &'a Finding,
    file: String,
    /// The id of its card, if the page has one.
    card: Option<String>,
    writes: Vec<CitedWrite>,
}

/// Writes, counted by one thing.
struct Table<'a> {
    heading: &'static str,
    rows: Vec<(&'a str, Total)>,
}

/// Different pieces of technical advice under one group.
const ADVICE_SHOWN: usize = 3;

impl<'a> PeriodPage<'a> {
    pub fn new(terms: &'a Terms, invocation: &'a Invocation, report: &'a Report, set: Option<&'a Shown>) -> Self {
        let mut outcomes: Vec<_> = report.results.iter().filter(|outcome| !sets::is_set(outcome)).collect();
        outcomes.sort_by_key(|outcome| {
            let activity = outcome.activity.as_ref();
            (Reverse(outcome.verdict()), activity.is_none(), activity.and_then(|activity| activity.first))
        });
        let members = outcomes.into_iter().zip(1..).map(|(outcome, number)| {
            let inside = set.and_then(|set| std::path::Path::new(&outcome.path).strip_prefix(&set.outcome.path).ok());
            let inside = inside.map(|name| name.display().to_string()).filter(|name| !name.is_empty());
            let name = inside.unwrap_or_else(|| invocation.public(&outcome.path));
            MemberCard { terms, invocation, outcome, number, name }
        });
        Self {
            frame: super::frame(terms, invocation),
            invocation,
            report,
            banner: Banner::new(&terms.policy, &report.results, banner::of_policy(&terms.policy, &report.results)),
            folder: set.map(|set| PageSection::new(terms, invocation, set, None, String::new())),
            members: members.collect(),
            writes: Writes::of(report, &[]),
            names_no_key: super::names_no_key(terms),
        }
    }

    fn name(&self) -> String {
        self.folder.as_ref().map_or("these files".to_owned(), |folder| self.invocation.public(&folder.outcome.path))
    }

    fn sets(&self) -> impl Iterator<Item = &'a Outcome> {
        self.report.results.iter().filter(|outcome| sets::is_set(outcome))
    }

    fn sets_pass(&self) -> bool {
        self.sets().all(|set| set.verdict() == Verdict::Pass)
    }

    fn sessions(&self) -> impl Iterator<Item = &MemberCard<'a>> {
        self.members.iter().filter(|member| member.outcome.activity.is_some())
    }

    /// The first and the last time in the evidence.
    fn period(&self) -> Option<[Timestamp; 2]> {
        let ends = self
            .sessions()
            .flat_map(|member| [member.began(), member.outcome.activity.as_ref().and_then(|own| own.last)]);
        let times: Vec<_> = ends.chain(self.writes.rows().iter().map(|row| row.write.time)).flatten().collect();
        Some([*times.iter().min()?, *times.iter().max()?])
    }

    fn period_in_words(&self) -> String {
        match self.period().map(|ends| ends.map(words::date)) {
            Some([first, last]) if first == last => first,
            Some([first, last]) => format!("{first} to {last}"),
            None => "No dates in the evidence".to_owned(),
        }
    }

    fn stamp_in_words(&self) -> String {
        let stamped = self.folder.as_ref().and_then(|folder| folder.outcome.stamped_at);
        stamped.map_or("No stamp was checked".to_owned(), words::date_and_time)
    }

    fn charts(&self) -> Vec<Chart> {
        let Some(period) = self.period() else { return Vec::new() };
        let sessions = self.sessions().map(|member| {
            let status = match member.outcome.verdict() {
                Verdict::Pass if member.outcome.judgement.accepted().next().is_some() => Status::Accepted,
                Verdict::Pass => Status::Pass,
                Verdict::Unproven | Verdict::Error => Status::Unproven,
                Verdict::Fail => Status::Fail,
            };
            (member.began(), status)
        });
        let writes = self.writes.rows().iter().map(|row| (row.write.time, row.status));
        vec![Chart::new("Sessions begun", period, sessions), Chart::new("Changes asked for", period, writes)]
    }

    fn tables(&self) -> [Table<'a>; 3] {
        let totals = self.writes.totals();
        [
            ("Tool", "", totals.by_tool),
            ("Approver", "No signed decision", totals.by_approver),
            ("Agent", "None named", totals.by_agent),
        ]
        .map(|(heading, nameless, totals)| {
            let named = totals.into_iter().map(|(name, total)| (if name.is_empty() { nameless } else { name }, total));
            Table { heading, rows: named.collect() }
        })
    }

    /// What stands, and what was accepted.
    fn groups(&self) -> [(&'static str, &'static str, Vec<GroupCard<'a>>); 2] {
        let mut lines = self.lines();
        let of_file = |outcome: &'a Outcome| {
            outcome.judgement.findings().iter().map(move |finding| (outcome.path.as_str(), finding))
        };
        let groups = groups::group(self.report.results.iter().flat_map(of_file)).into_iter().filter_map(|group| {
            let findings = group.findings.iter().map(|(_, finding)| *finding);
            let mut seen = foldhash::HashSet::default();
            let is_new = |finding: &&'a Finding| seen.insert((finding.advice(), remedy(finding).ask));
            Some(GroupCard {
                status: group.status,
                first: findings.clone().next()?,
                advised: findings.clone().filter(is_new).take(ADVICE_SHOWN).collect(),
                lines: findings.filter_map(|finding| lines.remove(&std::ptr::from_ref(finding))).collect(),
                about: group.about,
            })
        });
        let (accepted, standing) = groups.partition(|group| group.status == Status::Accepted);
        [("found", "Findings", standing), ("acceptances", "Acceptances", accepted)]
    }

    /// Each finding's line, by the finding's address.
    fn lines(&self) -> HashMap<*const Finding, GroupLine<'a>> {
        let mut lines = HashMap::default();
        for member in &self.members {
            let mut writes = member.cited_writes().into_iter();
            for (finding, number) in worst_first(member.outcome).into_iter().zip(1..) {
                let card = Some(format!("f{}-n{number}", member.number));
                let line =
                    GroupLine { finding, file: member.name.clone(), card, writes: writes.next().unwrap_or_default() };
                lines.insert(std::ptr::from_ref(finding), line);
            }
        }
        for set in self.sets() {
            for finding in set.judgement.findings() {
                let line =
                    GroupLine { finding, file: self.invocation.public(&set.path), card: None, writes: Vec::new() };
                lines.insert(std::ptr::from_ref(finding), line);
            }
        }
        lines
    }
}
