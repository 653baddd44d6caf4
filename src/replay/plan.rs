//! Choosing what may be sent again: reads, and writes that ran once on an approval of their own.

use std::collections::BTreeSet;
use std::io::Read;

use foldhash::HashMap;

use crate::bundle::{Content, MadeBy};
use crate::checks::Catalog;
use crate::checks::origin::Origin;
use crate::compare::dispatched;
use crate::error::{Error, Result};
use crate::finding::{Check, Finding, Verdict};
use crate::json::{Digest, Kind};
use crate::policy::compare::Generated;
use crate::policy::{Access, Policy, Standing};
use crate::trail::{Attempt, Cover, Fate, Keep, SentCall, StepTimes, Trail};
use crate::verify::{Examined, Outcome, Terms};

/// The calls to send, in order. Only verified bundles can add to it.
#[derive(Debug, Default)]
pub struct Plan {
    pub(super) sources: Vec<PlanSource>,
    pub(super) calls: Vec<Planned>,
    pub(super) generated: Vec<Generated>,
    /// Every connector that the sources called, whether or not its calls are sent.
    pub(super) seen: BTreeSet<Box<str>>,
    /// What the operator should know before sending.
    pub(super) warnings: Vec<String>,
    /// The bundles' calls that are left out, and why.
    pub(super) omissions: Vec<String>,
}

#[derive(Debug, serde::Serialize)]
pub(super) struct PlanSource {
    pub(super) sha256: Option<Digest>,
    /// Unlike the file's digest, this outlasts redaction.
    pub(super) head: Digest,
    pub(super) session: Option<String>,
    /// The calls that ran, or may have, and are not sent.
    pub(super) skipped: usize,
    /// It has the result of every call that is sent, so a value that came from one can be told.
    pub(super) traced: bool,
}

#[derive(Debug)]
pub struct Planned {
    pub sent: SentCall,
    /// What it gave in the source, unless that was an error or is not there in full.
    pub(super) result: Option<String>,
    /// It is not known to be read-only.
    pub write: bool,
    /// Only the source's annotations say that it may be sent without an approval.
    pub(super) rests_on_annotations: bool,
    /// Its place in [`Plan::sources`].
    pub(super) source: usize,
    pub(super) entry: u32,
    /// Its reply in the source was an error.
    pub(super) failed: bool,
}

impl Plan {
    pub fn under(policy: &Policy) -> Self {
        Self { generated: policy.compare.generated.clone(), ..Self::default() }
    }

    /// Whether any call gives a value that the policy declares as generated.
    pub fn carries_values(&self) -> bool {
        self.calls.iter().any(|call| self.generated.iter().any(|rule| rule.tool.matches(&call.sent.tool)))
    }

    /// Verifies a bundle and adds its calls, but for those to the connectors in `skip`.
    pub fn add(&mut self, terms: &Terms, name: &str, bundle: impl Read + Send, skip: &[String]) -> Result<()> {
        let Examined { outcome, intact } = dispatched::examine(terms, Keep::everything(), false, name, bundle, None);
        let (intact, trail) = match (&outcome.error, intact, &outcome.origin) {
            (Some(error), ..) => Err(error.clone()),
            (_, None, _) => Err(refusal(&outcome, Check::Integrity)),
            (_, _, None | Some(Origin::Waived)) => Err(refusal(&outcome, Check::Origin)),
            (_, Some((intact, _)), _) if intact.header().made_by == MadeBy::Replay => {
                Err(Error::new("it is a replay, which holds no approvals")
                    .hint("replay the bundles that it was made from"))
            }
            (_, Some((intact, _)), _) if intact.header().made_by == MadeBy::Witness => {
                Err(Error::new("it is a segment of a witness's log").hint("give the log's folder"))
            }
            (_, Some(examined), _) => Ok(examined),
        }
        .map_err(|error| error.within(name))?;
        let (head, session) = (intact.head(), intact.header().session.clone());
        if self.sources.iter().any(|source| source.head == head || (session.is_some() && source.session == session)) {
            return Err(Error::new(format_args!("{name} holds the same session as an earlier bundle"))
                .hint("give each session once, or its writes would be sent twice"));
        }
        if outcome.verdict() != Verdict::Pass {
            self.warnings.push(format!("the verdict on {name} is {}; `proofmark verify` says why", outcome.verdict()));
        }
        if trail.attempts.iter().any(|attempt| attempt.fate.may_have_run() && trail[attempt.tool].is_exec()) {
            self.omissions
                .push(format!("{name} ran commands in a sandbox; only a --witness log has the calls made from there"));
        }

        self.seen.extend(trail.tools.iter().filter_map(|tool| tool.server.clone()));
        let (catalog, accused) = (Catalog::new(&trail, &terms.policy), Accusations::of(&outcome));
        let (mut skipped, mut traced) = (0, true);
        for (attempt, _) in dispatched::attempts(&trail, &StepTimes::new(&trail)) {
            let (tool, entry) = (&trail[attempt.tool], trail[attempt.call].entry);
            if skip.iter().any(|server| tool.server.as_deref() == Some(server)) {
                skipped += 1;
                continue;
            }
            let access = catalog.access(attempt);
            if let Some(why) = objection(terms, attempt, access, accused.against(&trail, attempt)) {
                skipped += 1;
                self.omissions.push(format!("not sending {tool} ({name}, entry {entry}): {why}"));
                continue;
            }
            let result = trail.whole_result(attempt);
            traced &= result != Content::Withheld;
            let sent =
                sendable(&trail, attempt).map_err(|error| error.within(format_args!("{name}, entry {entry}")))?;
            let write = access != Access::Read;
            self.calls.push(Planned {
                sent,
                result: result.present().map(String::from),
                write,
                rests_on_annotations: !write && !attempt.allowed && terms.policy.tools.access(tool).is_none(),
                source: self.sources.len(),
                entry,
                failed: dispatched::failed(&trail, attempt),
            });
        }
        self.sources.push(PlanSource { sha256: outcome.sha256, head, session, skipped, traced });
        Ok(())
    }

    pub fn warnings(&self) -> impl Iterator<Item = &String> {
        self.warnings.iter().chain(&self.omissions)
    }

    pub fn calls(&self) -> &[Planned] {
        &self.calls
    }

    /// Whether any source has a call to this connector.
    pub fn has_seen(&self, connector: &str) -> bool {
        self.seen.contains(connector)
    }

    /// The connectors that the calls go to.
    pub fn connectors(&self) -> BTreeSet<&str> {
        self.calls.iter().map(Planned::connector).collect()
    }
}

impl Planned {
    pub(super) fn connector(&self) -> &str {
        self.sent.tool.server.as_deref().unwrap_or_default()
    }
}

pub(super) fn refusal(outcome: &Outcome, check: Check) -> Error {
    match outcome.judgement.findings().iter().find(|finding| finding.code.check == check) {
        Some(finding) => Error::new(format_args!("{}, so nothing is sent", finding.message)).hint(finding.advice()),
        None => Error::new(format_args!("its {check} is not established, so nothing is sent")),
    }
}

/// Why the attempt must not be sent again.
fn objection(terms: &Terms, attempt: &Attempt, access: Access, accusation: Option<&Finding>) -> Option<String> {
    let standing = matches!(attempt.standing, Some((_, Cover::Certain)))
        && terms.policy.approvals.standing == Some(Standing::Accept);
    let why = match (access, accusation) {
        _ if attempt.decision.is_some() && !attempt.allowed => "it was not allowed",
        _ if attempt.fate != Fate::Ran => "the events do not show that it ran",
        (Access::Read, _) => return None,
        (Access::Forbidden, _) => "the policy forbids it",
        (Access::Undeclared, _) if !attempt.allowed && !standing => {
            "it had no approval; if it only reads, list it under read in the [tools] table of a --policy"
        }
        _ if !attempt.allowed && !standing => "it had no approval of its own",
        _ if attempt.doubt.is_some() => "it may have run twice",
        (_, Some(finding)) => return Some(format!("verification found {}", finding.code.name)),
        (_, None) => return None,
    };
    Some(why.to_owned())
}

fn sendable(trail: &Trail, attempt: &Attempt) -> Result<SentCall> {
    let unusable = |why| Error::new(format_args!("the arguments of {} {why}, so nothing is sent", trail[attempt.tool]));
    match trail.sent(attempt) {
        Content::Withheld => Err(unusable("are withheld").hint("replay the bundle as it was before redaction")),
        Content::Present(sent) if sent.arguments().kind() == Kind::Object => Ok(sent),
        Content::Present(_) | Content::Absent => Err(unusable("are not a JSON object")),
    }
}

/// The findings that rest on each entry.
struct Accusations<'o>(HashMap<u32, Vec<&'o Finding>>);

impl<'o> Accusations<'o> {
    fn of(outcome: &'o Outcome) -> Self {
        let mut by_entry = HashMap::<_, Vec<_>>::default();
        // Accepting that a write was wrong is no reason to make it again.
        for finding in outcome
            .judgement
            .findings()
            .iter()
            .filter(|finding| finding.acceptance().is_none() || finding.code.status == Verdict::Fail)
        {
            finding.entries.iter().for_each(|entry| by_entry.entry(*entry).or_default().push(finding));
        }
        Self(by_entry)
    }

    /// One entry can hold several calls, so a finding about another tool does not count.
    fn against(&self, trail: &Trail, attempt: &Attempt) -> Option<&'o Finding> {
        let mut findings = trail.entries_of(attempt).filter_map(|entry| self.0.get(&entry)).flatten().copied();
        findings.find(|finding| finding.tool.as_ref().is_none_or(|tool| *tool == trail[attempt.tool].to_string()))
    }
}
