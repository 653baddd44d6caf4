//! The `[allow]` table: the session uses no connector, tool or type of event that is not listed.

use std::collections::BTreeMap;

use super::{NOT_ALLOWED, NOT_SHOWN};
use crate::checks::case::{Case, ENTRIES_NAMED, at_hidden};
use crate::finding::Finding;
use crate::policy::AllowRule;
use crate::trail::{HiddenCall, ToolName, Trail};

pub fn unlisted(case: &Case<'_>) -> Vec<Finding> {
    let (trail, allow) = (case.trail, &case.policy.allow);
    if let Some(typo) = case.typo(&NOT_SHOWN, allow.tools.iter().flatten()) {
        return vec![typo];
    }
    let refusals: Vec<_> = trail.tools.iter().map(|tool| refusal(allow, tool)).collect();
    let calls = trail.attempts.iter().filter_map(|attempt| {
        refusals[attempt.tool.index()].as_ref().map(|(noun, name)| ((*noun, name.as_str()), attempt.call))
    });
    let events = allow.events.iter().flat_map(|listed| {
        let unlisted = trail.event_types().filter(|(_, event_type)| !listed.iter().any(|name| name == event_type));
        unlisted.map(|(step, event_type)| (("event type", event_type), step))
    });
    let mut entries = BTreeMap::<_, Vec<_>>::new();
    calls.chain(events).for_each(|(what, step)| entries.entry(what).or_default().push(trail[step].entry));
    let describe = |((noun, name), entries): ((&str, &str), Vec<u32>)| {
        Finding::new(
            &NOT_ALLOWED,
            format_args!("the session uses the {noun} {name:.100}, which the policy does not list"),
        )
        .at(entries.into_iter().take(ENTRIES_NAMED))
    };
    entries.into_iter().map(describe).chain(unlisted_hidden(trail, allow)).collect()
}

/// What the table lacks for a call to this tool: its kind and its name.
fn refusal(allow: &AllowRule, tool: &ToolName) -> Option<(&'static str, String)> {
    match (&tool.server, &allow.servers, &allow.tools) {
        (Some(server), Some(listed), _) if !listed.iter().any(|name| **name == **server) => {
            Some(("connector", server.to_string()))
        }
        (_, _, Some(listed)) if !listed.iter().any(|pattern| pattern.matches(tool)) => Some(("tool", tool.to_string())),
        _ => None,
    }
}

/// The same for the calls that only a witness saw.
fn unlisted_hidden(trail: &Trail, allow: &AllowRule) -> Vec<Finding> {
    let mut unlisted = BTreeMap::<_, Vec<_>>::new();
    for (call, is_own) in trail.sightings.unrecorded() {
        refusal(allow, &call.tool).into_iter().for_each(|what| unlisted.entry((what, is_own)).or_default().push(call));
    }
    let describe = |(((noun, name), is_own), calls): (((&str, String), bool), Vec<&HiddenCall>)| {
        let place = &calls[0].place;
        let what = format!("the {noun} {name:.100}, which the policy does not list; only the witness saw it ({place})");
        let finding = if is_own {
            Finding::new(&NOT_ALLOWED, format_args!("the session uses {what}"))
        } else {
            Finding::new(&NOT_SHOWN, format_args!("this session or another uses {what}"))
                .advise(HiddenCall::HOW_TO_ATTRIBUTE)
        };
        at_hidden(finding, trail, &calls)
    };
    unlisted.into_iter().map(describe).collect()
}
