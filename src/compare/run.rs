//! A recording or a replay, as one list of calls, tools and readings.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::reply::{ComparedReply, StoredReply};
use super::stale::Stale;
use super::{Side, dispatched};
use crate::bundle::{Content, EntryKind};
use crate::checks::origin::Origin;
use crate::checks::{Catalog, replayed};
use crate::finding::{Check, Verdict};
use crate::json::{Doc, Json};
use crate::policy::{Access, Policy, Source};
use crate::trail::{
    Attempt, ProbeRecord, Record, RecordBody, ReplayedCall, SentCall, Spans, StepKind, StepTimes, Stored, ToolName,
    Trail,
};

#[derive(Default)]
pub(super) struct Run {
    pub is_replay: bool,
    /// It may lack some calls of the work that it stands for.
    pub partial: bool,
    /// It replays several sessions.
    pub combined: bool,
    /// It is a replay that did not see all of its sources' results, and so may have left a stale value unmarked.
    pub untraced: bool,
    pub calls: Vec<RunCall>,
    /// Each version of each connector's tools.
    pub tools: BTreeMap<String, Vec<RunToolList>>,
    /// The name and version that each server gave.
    pub servers: Vec<String>,
    /// The readings of each state, in order.
    pub states: BTreeMap<StateSource, Vec<RunReading>>,
}

pub(super) struct RunCall {
    pub entry: u32,
    pub tool: ToolName,
    /// In RFC 8785, as the tool got them.
    pub arguments: Option<Stored>,
    /// `Err` says why there is none to compare.
    reply: Result<StoredReply, &'static str>,
    /// Its reply is an error.
    pub failed: bool,
    pub write: bool,
    /// It was under way together with another call, so their order means nothing.
    pub concurrent: bool,
    /// It repeats a call that had succeeded.
    pub succeeded_before: bool,
    pub stale: Content<Stale>,
}

pub(super) struct RunToolList {
    pub entry: u32,
    /// The whole entry. `None` if the server would not list them, or if some of it is withheld.
    pub json: Option<String>,
}

/// What state is read with.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum StateSource {
    Probe(String),
    /// A `[[state]]` rule's tool. With other arguments it may read something else.
    Tool {
        tool: ToolName,
        arguments: Option<String>,
        at: String,
    },
}

pub(super) struct RunReading {
    pub entry: u32,
    /// How many of the run's calls had ended.
    pub after: usize,
    /// The digest that a probe took, unless it is withheld.
    pub digest: Option<String>,
    /// The state itself, if it was kept.
    pub content: Option<String>,
}

const WITHHELD: &str = "its result is withheld";
const UNANSWERED: &str = "it got no answer";

impl Run {
    /// `None` unless the bundle is intact.
    pub fn of(side: &Side, policy: &Policy) -> Option<Self> {
        let (_, trail) = side.0.intact.as_ref()?;
        let mut run = if side.is_replay() { Self::replayed(trail) } else { Self::recorded(trail, policy) };
        run.partial |= side.outcome().judgement.checks().get(&Check::Completeness) != Some(&Verdict::Pass);
        trail
            .records
            .iter()
            .filter(|record| record.kind == EntryKind::Tools)
            .for_each(|record| run.add_listing(record));
        // A live server confirms events, but not the tools or the probes that a stranger put beside them.
        if side.outcome().origin == Some(Origin::Server) {
            run.tools.clear();
            run.states.clear();
        }
        Some(run)
    }

    fn replayed(trail: &Trail) -> Self {
        let combined = trail.sources().count() > 1;
        let untraced = trail.sources().any(|source| !source.traced);
        let mut run =
            Self { is_replay: true, partial: replayed::left_out(trail) > 0, combined, untraced, ..Self::default() };
        for record in &trail.records {
            match &record.body {
                RecordBody::Call(call) => run.calls.push(RunCall::replayed(trail, record.entry, call)),
                RecordBody::Probe(probe) => run.add_probe(record.entry, probe, run.calls.len()),
                _ => {}
            }
        }
        run
    }

    fn recorded(trail: &Trail, policy: &Policy) -> Self {
        let (catalog, timeline) = (Catalog::new(trail, policy), StepTimes::new(trail));
        let attempts = dispatched::attempts(trail, &timeline);
        let spans: Spans<()> = attempts.iter().map(|(_, span)| (*span, ())).collect();
        let call = |&(attempt, span)| {
            RunCall::recorded(trail, attempt, catalog.access(attempt) != Access::Read, spans.around(span).len() > 1)
        };
        let mut run = Self { calls: attempts.iter().map(call).collect(), ..Self::default() };
        // A reading taken while a call was under way belongs neither before it nor after it.
        for (record, span) in timeline.probes.iter().filter(|(_, span)| spans.around(*span).is_empty()) {
            let RecordBody::Probe(probe) = &record.body else { continue };
            run.add_probe(record.entry, probe, spans.ended_before(span.start));
        }
        run
    }

    fn add_probe(&mut self, entry: u32, probe: &ProbeRecord, after: usize) {
        let (digest, content) = (probe.sha256.clone().present(), probe.content.clone().present());
        let readings = self.states.entry(StateSource::Probe(probe.name.clone())).or_default();
        readings.push(RunReading { entry, after, digest, content });
    }

    /// `rename` puts a call's arguments in the baseline's names.
    pub fn add_tool_readings(&mut self, policy: &Policy, rename: impl Fn(&str) -> String) {
        for state in &policy.state {
            let Source::Result { tool, at } = &state.hash else { continue };
            for (index, call) in
                self.calls.iter().enumerate().filter(|(_, call)| tool.matches(&call.tool) && !call.concurrent)
            {
                let value = call.success().and_then(|result| at.value_in(&result));
                let content = value.filter(|value| !value.is_blank()).and_then(|value| value.text().map(String::from));
                let source = StateSource::Tool {
                    tool: call.tool.clone(),
                    arguments: call.load_arguments().as_deref().map(&rename),
                    at: at.to_string(),
                };
                let readings = self.states.entry(source).or_default();
                if readings.last().is_none_or(|last| last.after <= index) {
                    readings.push(RunReading { entry: call.entry, after: index + 1, digest: None, content });
                }
            }
        }
    }

    fn add_listing(&mut self, record: &Record) {
        let Ok(value) = Doc::parse(&record.value.json) else { return };
        let said = |pointer| value.root().pointer(pointer).and_then(Json::as_str);
        let server = said("/implementation/name")
            .zip(said("/implementation/version"))
            .map(|(name, version)| format!("{name} {version}"));
        self.servers.extend(server.filter(|server| !self.servers.contains(server)));
        let whole = !record.value.withheld.iter().any(|part| part.starts_with("/tools"));
        let listed = whole && value.root().get("tools").is_some_and(|tools| !tools.is_null());
        let listing = RunToolList { entry: record.entry, json: listed.then(|| record.value.json.clone()) };
        self.tools.entry(said("/server").unwrap_or_default().into_owned()).or_default().push(listing);
    }
}

impl RunCall {
    fn replayed(trail: &Trail, entry: u32, call: &ReplayedCall) -> Self {
        let reply = match (&call.result, &call.error) {
            (Content::Present(result), _) => Ok(StoredReply::Result(result.clone())),
            (_, Content::Present(error)) => Ok(StoredReply::Error(error.clone())),
            (Content::Absent, Content::Absent) => Err(UNANSWERED),
            _ => Err(WITHHELD),
        };
        let sent =
            call.arguments.clone().present().and_then(|text| SentCall::on_the_wire(call.tool.clone(), text.load()));
        Self {
            entry,
            tool: call.tool.clone(),
            arguments: sent.map(|sent| trail.store(&sent.canonical_arguments())),
            failed: reply.as_ref().is_ok_and(StoredReply::failed),
            reply,
            write: call.write,
            concurrent: false,
            succeeded_before: !call.failed_in_source,
            stale: call.stale.clone().and_then(|mark| Some(serde_json::from_str(&mark).unwrap_or_default())),
        }
    }

    fn recorded(trail: &Trail, attempt: &Attempt, write: bool, concurrent: bool) -> Self {
        let content = match attempt.response.map(|response| trail[response].kind) {
            Some(StepKind::Response { content, .. }) => trail.stored(content),
            _ => Content::Absent,
        };
        let failed = dispatched::failed(trail, attempt);
        let is_whole = |content: &Stored| trail.has_result(attempt) && !Trail::is_preview(&content.load());
        let reply = match content {
            Content::Present(content) if failed || is_whole(&content) => Ok(StoredReply::Recorded { content, failed }),
            Content::Present(_) => Err("TrueForge kept only a preview of its result"),
            Content::Withheld => Err(WITHHELD),
            Content::Absent => Err(UNANSWERED),
        };
        Self {
            entry: trail[attempt.response.unwrap_or(attempt.call)].entry,
            tool: trail[attempt.tool].clone(),
            arguments: trail.sent(attempt).present().map(|sent| trail.store(&sent.canonical_arguments())),
            failed: reply.as_ref().is_ok_and(StoredReply::failed),
            reply,
            write,
            concurrent,
            succeeded_before: false,
            stale: Content::Absent,
        }
    }

    pub fn load_arguments(&self) -> Option<Cow<'_, str>> {
        self.arguments.as_ref().map(Stored::load)
    }

    /// `Err` says why there is none to compare.
    pub fn load_reply(&self) -> Result<ComparedReply, &'static str> {
        self.reply.as_ref().map_err(|why| *why)?.load().ok_or("its result could not be read back")
    }

    /// Its result, unless that is an error or is not there.
    pub fn success(&self) -> Option<String> {
        self.load_reply().ok().filter(|reply| !reply.failed).map(|reply| reply.stored)
    }
}

impl RunToolList {
    pub fn parsed(&self) -> Option<Doc<'_>> {
        Doc::parse(self.json.as_deref()?).ok()
    }
}
