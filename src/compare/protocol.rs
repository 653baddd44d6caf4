//! The protocol: both runs made the same calls, in the same order, and got the same results.

use std::borrow::Cow;

use super::fields::{Field, FieldComparer, describe};
use super::pairing::{self, Pair};
use super::reply::ComparedReply;
use super::run::{Run, RunCall};
use super::{ComparedSection, SIDES, stale};
use crate::finding::{Check, Code, Finding, Verdict};
use crate::phrases::{counted, shortened};
use crate::policy::compare::{ComparedValue, Facet};

crate::finding::codes! {
    CALL_UNMATCHED = "call-unmatched", Protocol, Fail,
        "One run has a call that the other does not.",
        "Compare two runs of the same work, such as two replays of the same bundles.";
    ARGUMENTS_DIFFER = "arguments-differ", Protocol, Fail,
        "A call has other arguments than its counterpart.",
        "If the value is generated anew each time, declare it under generated, or add { tool, arg } to ignore, in the policy's [compare] table.";
    RESULT_DIFFERS = "result-differs", Protocol, Fail,
        "The same call got another result.",
        "Hold the release. If the value is generated anew each time, add { tool, at } to the policy's [compare] table: under generated if later calls use it, and else under ignore.";
    ORDER_DIFFERS = "call-order-differs", Protocol, Fail,
        "A call comes before a write in one run, and after it in the other.",
        "Compare two runs of the same work, and give `proofmark replay` its bundles in the same order each time.";
    NOT_COMPARABLE = "call-not-comparable", Protocol, Unproven,
        "A call's arguments or result are withheld, cut short or missing, or one run covers only some of the work.",
        "Replay the same bundles to their end against both servers, and compare the two replays, unredacted.";
    STALE_VALUE = "stale-value-sent", Protocol, Unproven,
        "A replayed call named something that only its source's server had made, so it may have missed its target.",
        "Declare the value under generated in the policy's [compare] table. Then replay the unredacted bundles against both servers with that --policy, and compare the replays unredacted.";
    NOT_EXERCISED = "calls-not-exercised", Protocol, Unproven,
        "The runs agree only in that a call failed, or neither has a call that succeeded.",
        "Read the errors. Give both servers the credentials and the starting state that the calls need, and replay again.";
}

/// The characters of a call's arguments, and of its result, that a row shows.
const SHOWN: usize = 400;

pub(super) fn compare(runs: [&Run; 2], pairs: &[Pair], differ: &FieldComparer<'_>) -> ComparedSection {
    let mut section = ComparedSection::new(Check::Protocol);
    let writes = pairing::shared_writes(runs, pairs);
    let diverged = pairing::divergence(runs, pairs);
    let (mut any_succeeded, mut any_moved) = (false, false);
    let mut watch = stale::StaleSearch::new(runs);
    for (index, &pair) in pairs.iter().enumerate() {
        let calls = pairing::calls(runs, pair);
        let loaded = calls.map(|call| call.map(Loaded::of));
        let Some(own) = loaded.iter().flatten().next() else { continue };
        let call = own.call;
        let (mut fields, mut faults) = (Vec::new(), Vec::new());
        if let ([Some(first), Some(second)], [Some(before), Some(after)]) = (&loaded, pair) {
            any_succeeded |= !first.call.failed || !second.call.failed;
            let exact = runs.iter().all(|run| run.is_replay);
            faults.extend(arguments([first, second], differ, &mut fields));
            faults.extend(results([first, second], exact, differ, &mut fields).map(|(code, what)| {
                if code == &RESULT_DIFFERS && (before > diverged[0] || after > diverged[1]) {
                    return (&NOT_COMPARABLE, format!("follows a write that only one run has, and {what}"));
                }
                (code, what)
            }));
            let [was, is] = [writes[0][before], writes[1][after]];
            let is_ordered = !first.call.concurrent && !second.call.concurrent;
            // One move shifts every call that it passes, so only the first is told.
            if was != is && is_ordered && !std::mem::replace(&mut any_moved, true) {
                faults.push((&ORDER_DIFFERS, format!("came after {}, and comes after {is}", counted(was, "write"))));
            }
        } else {
            let lacking = usize::from(calls[1].is_none());
            let code = if pairing::may_lack(runs, lacking) { &NOT_COMPARABLE } else { &CALL_UNMATCHED };
            let arguments = shortened(own.arguments.as_deref().unwrap_or("withheld"), SHOWN);
            faults.push((code, format!("is not in the {}; its arguments are {arguments}", SIDES[lacking])));
        }
        let title = format!("call {}, {}", index + 1, call.tool);
        let finding = |(code, what): CallFault| {
            Finding::new(code, format_args!("{title}, {what}")).about(&call.tool).at(calls[1].map(|call| call.entry))
        };
        let stale = calls[0].zip(calls[1]).and_then(|calls| watch.inspect(calls.into()));
        let stale = stale.map(|(what, advice)| advice.into_iter().fold(finding((&STALE_VALUE, what)), Finding::advise));
        let findings = faults.into_iter().map(finding).chain(stale).collect();
        section.add(title, loaded.each_ref().map(|call| call.as_ref().map(shown)), fields, findings);
    }
    if !any_succeeded && section.findings.is_empty() {
        let what = if pairs.is_empty() { "neither run has an MCP call" } else { "every call failed in both runs" };
        section.findings.push(Finding::new(&NOT_EXERCISED, what));
    }
    if let Some(side) = runs.iter().position(|run| run.partial).filter(|_| section.findings.is_empty()) {
        section.notes.push(format!("The {} covers only part of the work.", SIDES[side]));
    }
    let agreeing = section.rows.iter().filter(|row| row.verdict == Verdict::Pass).count();
    section.notes.push(format!("Calls that agree: {agreeing} of {}.", pairs.len()));
    section
}

/// A call with its content in memory, for as long as it is compared.
struct Loaded<'r> {
    call: &'r RunCall,
    arguments: Option<Cow<'r, str>>,
    reply: Result<ComparedReply, &'static str>,
}

impl<'r> Loaded<'r> {
    fn of(call: &'r RunCall) -> Self {
        Self { call, arguments: call.load_arguments(), reply: call.load_reply() }
    }
}

type CallFault = (&'static Code, String);

fn arguments(calls: [&Loaded<'_>; 2], differ: &FieldComparer<'_>, fields: &mut Vec<Field>) -> Option<CallFault> {
    let texts = calls.map(|call| call.arguments.as_deref());
    if let Some(side) = texts.iter().position(Option::is_none) {
        return Some((&NOT_COMPARABLE, format!("has its arguments withheld in the {}", SIDES[side])));
    }
    let found = differ.fields(ComparedValue::Tool(Facet::Arguments, &calls[0].call.tool), "", texts);
    let fault = (!found.is_empty()).then(|| (&ARGUMENTS_DIFFER, format!("has other arguments: {}", describe(&found))));
    fields.extend(labelled("argument", found));
    fault
}

/// With `exact`, both are replays, and what TrueForge would drop or round counts too.
fn results(
    calls: [&Loaded<'_>; 2],
    exact: bool,
    differ: &FieldComparer<'_>,
    fields: &mut Vec<Field>,
) -> Option<CallFault> {
    let replies = match calls.map(|call| call.reply.as_ref()) {
        [Ok(first), Ok(second)] => [first, second],
        [Err(why), _] => return Some((&NOT_COMPARABLE, format!("cannot be compared: in the baseline, {why}"))),
        [_, Err(why)] => return Some((&NOT_COMPARABLE, format!("cannot be compared: in the candidate, {why}"))),
    };
    if let [first, second] = replies
        && first.failed != second.failed
    {
        let (side, error) = if first.failed { (0, first) } else { (1, second) };
        return Some((
            &RESULT_DIFFERS,
            format!("failed only in the {}: {}", SIDES[side], shortened(&error.stored, SHOWN)),
        ));
    }
    let subject = ComparedValue::Tool(Facet::Result, &calls[0].call.tool);
    let compare = |part: fn(&ComparedReply) -> Option<&String>| {
        differ.fields(subject, "", replies.map(|reply| part(reply).map(String::as_str)))
    };
    let mut found = compare(if exact {
        |reply| Some(&reply.stored)
    } else {
        |reply| reply.rounded.as_ref().or(Some(&reply.stored))
    });
    // The text mostly repeats the structured content, and so its differences.
    if exact && found.is_empty() {
        found.extend(labelled("text", compare(|reply| reply.dropped.text.as_ref())));
        found.extend(labelled("other content", compare(|reply| reply.dropped.extras.as_ref())));
    }
    let fault = if !found.is_empty() {
        Some((&RESULT_DIFFERS, format!("got another result: {}", describe(&found))))
    } else {
        (replies[0].failed && calls.iter().any(|own| own.call.succeeded_before)).then(|| {
            (
                &NOT_EXERCISED,
                format!("had succeeded, and failed in both runs: {}", shortened(&replies[0].stored, SHOWN)),
            )
        })
    };
    fields.extend(found);
    fault
}

fn labelled(label: &str, fields: Vec<Field>) -> impl Iterator<Item = Field> {
    fields
        .into_iter()
        .map(move |field| Field { place: format!("{label} {}", field.place).trim_end().to_owned(), ..field })
}

fn shown(call: &Loaded<'_>) -> String {
    let arguments = shortened(call.arguments.as_deref().unwrap_or("(its arguments are withheld)"), SHOWN);
    match &call.reply {
        Ok(reply) => format!("→ {arguments}\n← {}", shortened(&reply.stored, SHOWN)),
        Err(why) => format!("→ {arguments}\n← ({why})"),
    }
}
