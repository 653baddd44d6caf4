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
enum Run {
    /// It may or may not be that command, or its output is not here.
    Hidden,
    /// With its exit code, if it started.
    Failed(Option<i64>),
    /// It exited 0, and printed no one digest that it worked out. With why.
    Void(&'static str),
    Printed(Digest),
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
        let judge = Judge::new(case, rule, &writes);
        judgement.ran(Check::Recompute, writes.items.iter().filter_map(|&(span, write)| judge.write(span, write)));
    }
}

struct Judge<'j, 't> {
    case: &'j Case<'t>,
    rule: &'j Recompute,
    writes: &'j Spans<&'j Attempt>,
    readings: Spans<(u32, Content<Option<Digest>>)>,
    runs: Spans<(&'j Attempt, Run)>,
    /// When the last run that printed each digest started; under `None`, the last hidden run.
    latest: HashMap<Option<Digest>, Moment>,
    /// Every write that may have run, named or not.
    all_writes: OnceCell<Spans<()>>,
}

impl<'j, 't> Judge<'j, 't> {
    fn new(case: &'j Case<'t>, rule: &'j Recompute, writes: &'j Spans<&'j Attempt>) -> Self {
        let runs: Spans<_> = (case.commands())
            .filter_map(|attempt| Some((case.timeline().span(attempt), (attempt, run(case, rule, attempt)?))))
            .collect();
        let latest = runs.items.iter().filter_map(|(span, (_, run))| match run {
            Run::Printed(digest) => Some((Some(*digest), span.start)),
            Run::Hidden => Some((None, span.start)),
            Run::Failed(_) | Run::Void(_) => None,
        });
        let (readings, latest) = (readings(case, &rule.equals), latest.collect());
        Self { case, rule, writes, readings, runs, latest, all_writes: OnceCell::new() }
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

    fn write(&self, span: Span, write: &Attempt) -> Option<Finding> {
        let (trail, equals) = (self.case.trail, &self.rule.equals);
        let ran_after = |printed| self.latest.get(&printed).is_some_and(|start| *start > span.end);
        let (reading, wanted) = if equals.tool().is_some_and(|tool| tool.matches(&trail[write.tool])) {
            (None, digest(equals.value_of(trail, write)))
        } else {
            let first = self.readings.items.get(self.readings.started_after(span.end));
            first.map_or((None, Content::Absent), |(span, (entry, digest))| (Some((*span, *entry)), *digest))
        };
        if wanted.present().flatten().is_some_and(|wanted| ran_after(Some(wanted))) {
            return None;
        }
        // Runs after the next write are about that one.
        let next = self.writes.items.get(self.writes.started_after(span.end));
        let end = next.map_or(self.runs.items.len(), |(next, _)| self.runs.started_after(next.start));
        let own =
            self.runs.items.get(self.runs.started_after(span.end)..end).and_then(<[_]>::last).map(|(_, run)| *run);
        let ran_later = self.runs.started_after(span.end) < self.runs.items.len();
        let (code, what): (&Code, String) = match (own.map(|(_, run)| run), wanted) {
            _ if ran_after(None) => {
                (&NOT_SHOWN, "a later command or its output is withheld, cut short or missing".into())
            }
            (_, Content::Withheld) if ran_later => (&NOT_SHOWN, format!("{equals} is withheld or cut short")),
            (Some(Run::Failed(Some(code))), _) => (&FAILED, format!("the pinned command then exited {code}")),
            (Some(Run::Failed(None)), _) => (&FAILED, "the pinned command then did not start".into()),
            (Some(Run::Void(why)), _) => (&MISMATCH, format!("the pinned command then {why}")),
            _ if ran_later && reading.is_some_and(|(reading, _)| self.is_overtaken(span, reading)) => {
                (&NOT_SHOWN, format!("{equals} was not read before another write"))
            }
            (Some(Run::Printed(printed)), Content::Present(Some(wanted))) => {
                (&MISMATCH, format!("the pinned command then printed {printed:.12}, where {equals} is {wanted:.12}"))
            }
            (_, Content::Present(None)) if ran_later => (&NOT_SHOWN, format!("{equals} is not a SHA-256 digest")),
            (_, Content::Absent) if ran_later => (&NOT_SHOWN, format!("no reading of {equals} follows it")),
            // A write that gave an error, or no answer, may have left nothing to recompute.
            _ if self.case.is_over && trail.has_result(write) => {
                (&NOT_RUN, "the pinned command did not run for it afterwards".into())
            }
            _ => (&NOT_SHOWN, "the pinned command has not been seen to run after it".into()),
        };
        let did = if trail.has_result(write) { "ran" } else { "may have written" };
        let finding = about(trail, write, code, &format!("{did}, and {what}")).at(reading.map(|(_, entry)| entry));
        Some(finding.at(own.into_iter().flat_map(|(attempt, _)| trail.entries_of(attempt))))
    }
}

/// `None` if it is another command.
fn run(case: &Case<'_>, rule: &Recompute, attempt: &Attempt) -> Option<Run> {
    let exec = match case.trail.exec(attempt) {
        Content::Withheld => return Some(Run::Hidden),
        exec => exec.present()?,
    };
    let invocation = rule.command.invocation(&exec)?;
    Some(match case.trail.exit(attempt) {
        Content::Withheld => Run::Hidden,
        Content::Absent => Run::Failed(None),
        Content::Present(exit) if exit.code != 0 => Run::Failed(Some(exit.code)),
        Content::Present(exit) => match exit.digest().map(|digest| (digest, invocation.payload_has(digest))) {
            None => Run::Void("did not print exactly one digest"),
            Some((_, Some(false))) => Run::Void("printed a digest that its payload does not have"),
            Some((digest, None)) if exec.command.to_ascii_lowercase().contains(digest.hex().as_str()) => {
                Run::Void("printed a digest that it had been given")
            }
            Some((digest, _)) => Run::Printed(digest),
        },
    })
}

fn digest(value: Content<Value>) -> Content<Option<Digest>> {
    value.and_then(|value| Some(value.as_digest()))
}

fn readings(case: &Case<'_>, source: &Source) -> Spans<(u32, Content<Option<Digest>>)> {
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
