//! The witness's probes, and the writes between them, as the history of a shared state.

use foldhash::HashMap;

use super::arrival::{Arrival, Reach};
use super::attribution::ServerRecord;
use super::claims::Claims;
use super::log::Witnessed;
use super::matching::pair;
use super::share::Share;
use crate::bundle::witness::StateReading;
use crate::checks::{Outside, OutsideWrite};
use crate::policy::{Access, Policy};
use crate::trail::{Moment, ProbeRecord, Span, ToolName};

/// The session's name for an arrival's tool, and its id with the entry of the call that accounts for the arrival.
type Maker = (ToolName, Option<(String, u32)>);

/// `sessions` are all those that are verified together, each with its share of the log.
pub fn history<'a>(
    log: &Witnessed,
    policy: &Policy,
    sessions: impl Iterator<Item = (&'a Claims, &'a Share)>,
    record: Option<ServerRecord>,
) -> Outside {
    let mut outside = Outside::beside(record.map(|record| record.times.start..=record.times.end));
    if !policy.every_state().any(|state| state.shared) || log.arrivals.iter().all(|arrival| arrival.before.is_empty()) {
        return outside;
    }
    let mut makers = HashMap::default();
    sessions.for_each(|(claims, share)| add_makers(log, claims, share, &mut makers));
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
        let (tool, made_by) = makers.remove(&number).unwrap_or_else(|| (ToolName::clone(&arrival.tool), None));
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

fn add_makers(log: &Witnessed, claims: &Claims, share: &Share, makers: &mut HashMap<usize, Maker>) {
    let own = || {
        let arrivals = share.own.iter().flat_map(|&connection| &log.connections[connection].arrivals);
        let sent_on = arrivals
            .map(|&number| (number, &log.arrivals[number]))
            .filter(|(_, arrival)| arrival.reach != Reach::Stopped);
        sent_on.map(|(number, arrival)| {
            (number, arrival, ToolName::on(share.known_as(log, arrival.connection), &arrival.tool.name))
        })
    };
    own().for_each(|(number, _, tool)| _ = makers.entry(number).or_insert((tool, None)));
    let ran = claims.calls.iter().zip(0..).filter(|(call, _)| call.may_have_run);
    let calls = ran.map(|(call, number)| {
        ((claims.tools[call.tool].clone(), call.arguments), share.clock.at_witness(call.window), number)
    });
    for (call, arrival) in
        pair(calls, own().map(|(number, arrival, tool)| ((tool, arrival.arguments), arrival.time, number)))
    {
        makers
            .entry(arrival)
            .and_modify(|(_, made_by)| *made_by = claims.session.clone().zip(Some(claims.calls[call].entry)));
    }
}
