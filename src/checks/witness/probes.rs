//! The witness's probes, and the writes between them, as the history of a shared state.

use foldhash::{HashMap, HashSet};

use super::aliases::Aliases;
use super::arrival::{Arrival, Reach};
use super::attribution::ServerRecord;
use super::claims::{CallClaim, Claims};
use super::log::Witnessed;
use super::matching::pair;
use super::share::Share;
use crate::bundle::witness::StateReading;
use crate::checks::state::NOT_COMPARED;
use crate::checks::{Outside, OutsideWrite};
use crate::finding::Finding;
use crate::policy::{Access, Policy};
use crate::trail::{Moment, ProbeRecord, Span, ToolName};

/// The session's name for an arrival's tool, and what [`OutsideWrite::made_by`] holds.
type WriteOwner = (ToolName, Vec<(u32, u32)>);

/// `sessions` are all those that are verified together, each with its place and its share of the log.
pub fn history<'a>(
    log: &Witnessed,
    policy: &Policy,
    sessions: impl Iterator<Item = (u32, &'a Claims, &'a Share)> + Clone,
    record: Option<ServerRecord>,
) -> Outside {
    let mut outside = Outside::beside(record.map(|record| record.times.start..=record.times.end));
    if !may_read_shared_state(log, policy) {
        return outside;
    }
    let (aliases, mut makers) =
        (Aliases::of(sessions.clone().map(|(_, claims, share)| (claims, share))), HashMap::default());
    sessions.for_each(|(place, claims, share)| add_makers(log, place, claims, share, &mut makers));
    for (number, arrival) in log.arrivals.iter().enumerate() {
        // Its readings and the write itself may all fall in one millisecond.
        let moment = |millis, stage: u32| {
            Moment::new(millis, u32::try_from(number).unwrap_or(u32::MAX).saturating_mul(3).saturating_add(stage))
        };
        for (stage, readings) in [(0, &arrival.before), (2, &arrival.after)] {
            for reading in readings {
                let [start, end] = [reading.started, reading.ended].map(|time| moment(time.as_millisecond(), stage));
                outside.add_probe(policy, &as_probe(reading), arrival.place.0.entry, Span { start, end });
            }
        }
        let is_of_a_session = makers.contains_key(&number);
        let name = || aliases.known_as(&arrival.tool).unwrap_or_else(|| ToolName::clone(&arrival.tool));
        let (tool, made_by) = makers.remove(&number).unwrap_or_else(|| (name(), Vec::new()));
        let listed = log.listed_as(&arrival.tool).unwrap_or(Access::Undeclared);
        let (mildest, strictest) = policy.access_for_any_agent(&tool, arrival.time, listed).into_inner();
        if arrival.reach != Reach::Stopped && strictest != Access::Read {
            let span = Span { start: moment(arrival.time, 1), end: moment(ended(arrival), 1) };
            let (entry, is_judged_in_session) = (arrival.place.0.entry, is_of_a_session && mildest >= Access::Write);
            outside.add_write(policy, &tool, &OutsideWrite { span, entry, made_by, is_judged_in_session });
        }
    }
    outside
}

fn may_read_shared_state(log: &Witnessed, policy: &Policy) -> bool {
    policy.every_state().any(|state| state.shared) && log.arrivals.iter().any(|arrival| !arrival.before.is_empty())
}

/// For a session that can be read only once, and so has no [`history`].
pub fn history_left_out(log: &Witnessed, policy: &Policy) -> Option<Finding> {
    let finding = Finding::new(&NOT_COMPARED, "the witness's readings are not compared with a session from a stream");
    may_read_shared_state(log, policy).then(|| finding.advise("Save it as a file, and verify that."))
}

/// The result is logged only after the state has been read again.
fn ended(arrival: &Arrival) -> i64 {
    let read_again = arrival.after.iter().map(|reading| reading.started.as_millisecond()).min();
    read_again.or(arrival.ended).unwrap_or(arrival.time).max(arrival.time)
}

fn as_probe(reading: &StateReading) -> ProbeRecord {
    ProbeRecord {
        name: reading.name.clone(),
        started: Some(reading.started),
        sha256: reading.sha256.and_then(|digest| Some(digest.to_string())),
        content: reading.content.clone(),
    }
}

fn add_makers(log: &Witnessed, place: u32, claims: &Claims, share: &Share, makers: &mut HashMap<usize, WriteOwner>) {
    let own = || {
        let arrivals = share.own.iter().flat_map(|&connection| &log.connections[connection].arrivals);
        let sent_on = arrivals
            .map(|&number| (number, &log.arrivals[number]))
            .filter(|(_, arrival)| arrival.reach != Reach::Stopped);
        sent_on.map(|(number, arrival)| {
            (number, arrival, ToolName::on(share.known_as(log, arrival.connection), &arrival.tool.name))
        })
    };
    own().for_each(|(number, _, tool)| _ = makers.entry(number).or_insert((tool, Vec::new())));
    // An attempt that was answered more surely arrived than an equal one that was cut off.
    let rounds: [fn(&CallClaim) -> bool; 3] = [
        CallClaim::has_result,
        |call| call.answer.is_some() && !call.has_result(),
        |call| call.answer.is_none() && call.may_have_run,
    ];
    let mut paired = HashSet::default();
    for is_in_round in rounds {
        let calls = claims.calls.iter().filter(|call| is_in_round(call)).map(|call| {
            ((claims.tools[call.tool].clone(), call.arguments), share.clock.at_witness(call.window), call.attempt)
        });
        let free = own().filter(|(number, ..)| !paired.contains(number));
        let arrivals = free.map(|(number, arrival, tool)| ((tool, arrival.arguments), arrival.time, number));
        for (attempt, arrival) in pair(calls, arrivals) {
            paired.insert(arrival);
            let attempt = u32::try_from(attempt).unwrap_or(u32::MAX);
            makers.entry(arrival).and_modify(|(_, made_by)| made_by.push((place, attempt)));
        }
    }
}
