//! After each named write, the sandbox worked out the right digest with the pinned command.

use std::cell::OnceCell;

use foldhash::HashMap;

use super::approvals::about;
use super::case::Case;
use crate::bundle::Content;
use crate::finding::{Check, Code, Finding, Judgement};
use crate::json::Digest;
use crate::policy::{Access, Recompute, Source, Value};
use crate::trail::{Attempt, Moment, Span, Spans};

crate::finding::codes! {
    NOT_RUN = "recompute-not-run", Recompute, Fail,
        "The session is over, and the pinned command did not run after a write.",
        "Have the agent run exactly that command after the write, with no env. A run before the write, or any other command, does not count.";
    FAILED = "recompute-failed", Recompute, Fail,
        "The pinned command did not start, or exited with another code than 0.",
        "Read the command's output, mend the sandbox, and run the session again. What the model says of it does not count.";
    MISMATCH = "recompute-mismatch", Recompute, Fail,
        "The pinned command did not work out the digest that it should have.",
        "Hold the release: the data that was hashed is not the data that the tool reported.";
    NOT_SHOWN = "recompute-not-shown", Recompute, Unproven,
        "The digest, the command or its output is withheld or missing, the session is not over, or the write gave no result.",
        "Verify the whole bundle of the finished session, and have the agent read the digest after each write.";
}

/// What a run of the pinned command came to.
#[derive(Clone, Copy)]
enum PinnedRun {
    /// It may or may not be that command, or its output is not here.
    Hidden,
    /// With its exit code, if it started.
    Failed(Option<i64>),
    /// It exited 0, and printed no one digest that it worked out. With why.
    Void(&'static str),
    Printed(Digest),
}

/// The digest that the rule's `equals` names. `None` is a value that is no digest.
type WantedDigest = Content<Option<Digest>>;

/// How the recomputation after one write stands. The first row that applies decides.
///
/// | After the write | Class | Result |
/// |---|---|---|
/// | Some run printed the wanted digest | `Matched` | pass |
/// | Some run, or its output, cannot be read | `RunHidden` | unproven |
/// | There was a run, and the wanted digest cannot be read | `WantedHidden` | unproven |
/// | The last run before the next write failed | `Failed` | fail |
/// | That run printed no digest of its own | `Void` | fail |
/// | There was a run, and another write came before the reading | `Overtaken` | unproven |
/// | That run printed another digest | `Differs` | fail |
/// | There was a run, and nothing to hold it against | `WantedNoDigest`, `NotRead` | unproven |
/// | No run, the write gave a result, and the session is over | `NeverRun` | fail |
/// | No run otherwise: there may be nothing to recompute, or time to | `NotRunYet` | unproven |
enum Recomputation {
    Matched,
    RunHidden,
    WantedHidden,
    Failed(Option<i64>),
    Void(&'static str),
    Overtaken,
    Differs { printed: Digest, wanted: Digest },
    WantedNoDigest,
    NotRead,
    NeverRun,
    NotRunYet,
}

impl Recomputation {
    /// The code, and the end of a sentence about the write. `None` if all is well.
    fn fault(self, equals: &Source) -> Option<(&'static Code, String)> {
        Some(match self {
            Self::Matched => return None,
            Self::RunHidden => (&NOT_SHOWN, "a later command or its output is withheld, cut short or missing".into()),
            Self::WantedHidden => (&NOT_SHOWN, format!("{equals} is withheld or cut short")),
            Self::Failed(Some(code)) => (&FAILED, format!("the pinned command then exited {code}")),
            Self::Failed(None) => (&FAILED, "the pinned command then did not start".into()),
            Self::Void(why) => (&MISMATCH, format!("the pinned command then {why}")),
            Self::Overtaken => (&NOT_SHOWN, format!("{equals} was not read before another write")),
            Self::Differs { printed, wanted } => {
                (&MISMATCH, format!("the pinned command then printed {printed:.12}, where {equals} is {wanted:.12}"))
            }
            Self::WantedNoDigest => (&NOT_SHOWN, format!("{equals} is not a SHA-256 digest")),
            Self::NotRead => (&NOT_SHOWN, format!("no reading of {equals} follows it")),
            Self::NeverRun => (&NOT_RUN, "the pinned command did not run for it afterwards".into()),
            Self::NotRunYet => (&NOT_SHOWN, "the pinned command has not been seen to run after it".into()),
        })
    }
}

pub fn check(case: &Case<'_>, judgement: &mut Judgement) {
    for rule in &case.policy.recompute {
        if let Some(finding) = case.typo(&NOT_SHOWN, rule.patterns()) {
            judgement.add(finding);
            continue;
        }
        let ran = case.attempts_at(&rule.after).filter(|attempt| attempt.fate.may_have_run());
        let writes: Spans<_> = ran.map(|write| (case.timeline().span(write), write)).collect();
        if writes.items.is_empty() {
            let names = rule.after.iter().map(|tool| tool.as_str()).collect::<Vec<_>>().join(" or ");
            judgement.note(format_args!("No call to {names} ran, so there was nothing to recompute."));
            continue;
        }
        let rule = RuleCheck::new(case, rule, &writes);
        judgement.ran(Check::Recompute, writes.items.iter().filter_map(|&(span, write)| rule.finding(span, write)));
    }
}

/// One rule over one session.
struct RuleCheck<'j, 't> {
    case: &'j Case<'t>,
    rule: &'j Recompute,
    writes: &'j Spans<&'j Attempt>,
    readings: Spans<(u32, WantedDigest)>,
    runs: Spans<(&'j Attempt, PinnedRun)>,
    /// When the last run that printed each digest started.
    last_printed: HashMap<Digest, Moment>,
    last_hidden: Option<Moment>,
    /// Every write that may have run, named or not.
    all_writes: OnceCell<Spans<()>>,
}

impl<'j, 't> RuleCheck<'j, 't> {
    fn new(case: &'j Case<'t>, rule: &'j Recompute, writes: &'j Spans<&'j Attempt>) -> Self {
        let runs: Spans<_> = (case.commands())
            .filter_map(|attempt| Some((case.timeline().span(attempt), (attempt, run(case, rule, attempt)?))))
            .collect();
        let (mut last_printed, mut last_hidden) = (HashMap::default(), None);
        for (span, (_, run)) in &runs.items {
            match run {
                PinnedRun::Printed(digest) => drop(last_printed.insert(*digest, span.start)),
                PinnedRun::Hidden => last_hidden = Some(span.start),
                PinnedRun::Failed(_) | PinnedRun::Void(_) => {}
            }
        }
        let readings = readings(case, &rule.equals);
        Self { case, rule, writes, readings, runs, last_printed, last_hidden, all_writes: OnceCell::new() }
    }

    /// Whether another write began after this one and before the reading ended, and so may show in it.
    fn is_overtaken(&self, write: Span, reading: Span) -> bool {
        let Case { trail, catalog, .. } = self.case;
        let all = self.all_writes.get_or_init(|| {
            let writes = |attempt: &&Attempt| attempt.fate.may_have_run() && catalog.access(attempt) >= Access::Write;
            trail.attempts.iter().filter(writes).map(|write| (self.case.timeline().span(write), ())).collect()
        });
        all.started_after(write.end) < all.started_after(reading.end)
    }

    /// The digest that the write should lead to, with the span and the entry of the reading that gave it, if one did.
    fn wanted(&self, span: Span, write: &Attempt) -> (WantedDigest, Option<(Span, u32)>) {
        let (trail, equals) = (self.case.trail, &self.rule.equals);
        if equals.tool().is_some_and(|tool| tool.matches(&trail[write.tool])) {
            return (digest(equals.value_of(trail, write)), None);
        }
        match self.readings.items.get(self.readings.started_after(span.end)) {
            Some(&(span, (entry, wanted))) => (wanted, Some((span, entry))),
            None => (Content::Absent, None),
        }
    }

    /// The last run after this write and before the next. Later ones are about that next write.
    fn own_run(&self, span: Span) -> Option<(&Attempt, PinnedRun)> {
        let next = self.writes.items.get(self.writes.started_after(span.end));
        let end = next.map_or(self.runs.items.len(), |(next, _)| self.runs.started_after(next.start));
        self.runs.items.get(self.runs.started_after(span.end)..end)?.last().map(|(_, run)| *run)
    }

    fn classify(&self, span: Span, write: &Attempt, wanted: WantedDigest, reading: Option<Span>) -> Recomputation {
        let is_later = |start: &Moment| *start > span.end;
        let digest = wanted.present().flatten();
        if digest.and_then(|digest| self.last_printed.get(&digest)).is_some_and(is_later) {
            return Recomputation::Matched;
        }
        if self.last_hidden.as_ref().is_some_and(is_later) {
            return Recomputation::RunHidden;
        }
        let has_run = self.runs.started_after(span.end) < self.runs.items.len();
        let own_run = self.own_run(span).map(|(_, run)| run);
        if has_run && wanted == Content::Withheld {
            return Recomputation::WantedHidden;
        }
        match own_run {
            Some(PinnedRun::Failed(code)) => return Recomputation::Failed(code),
            Some(PinnedRun::Void(why)) => return Recomputation::Void(why),
            Some(PinnedRun::Printed(_) | PinnedRun::Hidden) | None => {}
        }
        if has_run && reading.is_some_and(|reading| self.is_overtaken(span, reading)) {
            return Recomputation::Overtaken;
        }
        if let (Some(PinnedRun::Printed(printed)), Some(wanted)) = (own_run, digest) {
            return Recomputation::Differs { printed, wanted };
        }
        match wanted {
            Content::Present(None) if has_run => Recomputation::WantedNoDigest,
            Content::Absent if has_run => Recomputation::NotRead,
            _ if self.case.is_over && self.case.trail.has_result(write) => Recomputation::NeverRun,
            _ => Recomputation::NotRunYet,
        }
    }

    fn finding(&self, span: Span, write: &Attempt) -> Option<Finding> {
        let trail = self.case.trail;
        let (wanted, reading) = self.wanted(span, write);
        let class = self.classify(span, write, wanted, reading.map(|(span, _)| span));
        let (code, what) = class.fault(&self.rule.equals)?;
        let did = if trail.has_result(write) { "ran" } else { "may have written" };
        let finding = about(trail, write, code, &format!("{did}, and {what}")).at(reading.map(|(_, entry)| entry));
        Some(finding.at(self.own_run(span).into_iter().flat_map(|(attempt, _)| trail.entries_of(attempt))))
    }
}

/// `None` if it is another command.
fn run(case: &Case<'_>, rule: &Recompute, attempt: &Attempt) -> Option<PinnedRun> {
    let exec = match case.trail.exec(attempt) {
        Content::Withheld => return Some(PinnedRun::Hidden),
        exec => exec.present()?,
    };
    let invocation = rule.command.invocation(&exec)?;
    Some(match case.trail.exit(attempt) {
        Content::Withheld => PinnedRun::Hidden,
        Content::Absent => PinnedRun::Failed(None),
        Content::Present(exit) if exit.code != 0 => PinnedRun::Failed(Some(exit.code)),
        Content::Present(exit) => match exit.digest().map(|digest| (digest, invocation.payload_has(digest))) {
            None => PinnedRun::Void("did not print exactly one digest"),
            Some((_, Some(false))) => PinnedRun::Void("printed a digest that its payload does not have"),
            Some((digest, None)) if exec.command.to_ascii_lowercase().contains(digest.hex().as_str()) => {
                PinnedRun::Void("printed a digest that it had been given")
            }
            Some((digest, _)) => PinnedRun::Printed(digest),
        },
    })
}

fn digest(value: Content<Value>) -> WantedDigest {
    value.and_then(|value| Some(value.as_digest()))
}

fn readings(case: &Case<'_>, source: &Source) -> Spans<(u32, WantedDigest)> {
    let (trail, timeline) = (case.trail, case.timeline());
    let probed =
        timeline.probes.iter().filter_map(|&(probe, span)| Some((span, (probe.entry, digest(source.probed(probe)?)))));
    let calls = case.attempts_at(source.tools());
    let called = calls.filter(|attempt| attempt.fate.may_have_run()).map(|attempt| {
        let entry = trail[attempt.response.unwrap_or(attempt.call)].entry;
        (timeline.span(attempt), (entry, digest(source.value_of(trail, attempt))))
    });
    probed.chain(called).filter(|(_, (_, digest))| *digest != Content::Absent).collect()
}
