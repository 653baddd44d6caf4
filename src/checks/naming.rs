//! Typos in a policy: a rule about a tool that does not exist would otherwise pass unnoticed.

use std::collections::BTreeSet;

use crate::finding::{Finding, Judgement};
use crate::policy::{Policy, ToolPattern};
use crate::trail::{ToolName, Trail};

crate::finding::codes! {
    POLICY_TOOL_UNKNOWN = "policy-tool-unknown", Approvals, Unproven,
        "The policy names a tool that the recorded connector does not have.",
        "Correct the name in the policy, or remove it.";
}

/// Two slips of the finger: further off than this, a name is another name.
const TYPO_DISTANCE: usize = 2;

/// Gives the names that it reported.
pub fn check<'p>(trail: &Trail, policy: &'p Policy, judgement: &mut Judgement) -> BTreeSet<&'p str> {
    let mut misspelt = BTreeSet::new();
    if policy.patterns().next().is_none() {
        return misspelt;
    }
    let listed = trail
        .tool_lists
        .iter()
        .flat_map(|list| list.tools.iter().flatten().map(|(name, _)| ToolName::on(&list.server, name)));
    let system =
        ToolName::HARMLESS.into_iter().chain([ToolName::EXEC]).map(|name| ToolName { server: None, name: name.into() });
    let known: BTreeSet<_> = listed.chain(system).chain(trail.tools.iter().cloned()).collect();
    let is_listed = |server: &str| trail.tool_lists.iter().any(|list| list.server == server && list.tools.is_some());
    let mut reported = BTreeSet::new();
    for pattern in policy
        .patterns()
        .filter(|pattern| !known.iter().any(|tool| pattern.matches(tool)) && reported.insert(pattern.as_str()))
    {
        let misspelt_server = known.iter().find(|tool| is_meant(pattern, tool, policy));
        if pattern.is_system() || pattern.exact_server().is_some_and(is_listed) || misspelt_server.is_some() {
            misspelt.insert(pattern.as_str());
            let finding = Finding::new(
                &POLICY_TOOL_UNKNOWN,
                format_args!("the policy names {pattern}, and the session has no such tool"),
            )
            .about(pattern);
            judgement.add(match misspelt_server.or_else(|| nearest(pattern, &known)) {
                Some(tool) => {
                    finding.advise(format_args!("Did you mean {tool}? Correct the name in the policy, or remove it."))
                }
                None => finding,
            });
        } else {
            judgement.note(format_args!("The policy names {pattern}, which matches no tool in this evidence."));
        }
    }
    misspelt
}

/// Whether `pattern` would name `tool` but for a slip in the connector's name.
fn is_meant(pattern: &ToolPattern, tool: &ToolName, policy: &Policy) -> bool {
    let close = |(named, real): (&str, &str)| distance(named, real) <= TYPO_DISTANCE.min(real.len() / 4);
    // A policy for both `stock-v1` and `stock-v2` names each, and neither is a slip for the other.
    let named_too = |other: &ToolPattern| {
        other.exact_server().is_some() && other.is_exact() == pattern.is_exact() && other.matches(tool)
    };
    // These rules have nothing to do without their tools, so they would lapse when a connector is renamed.
    let would_lapse = || {
        let read = policy.state.iter().filter_map(|state| state.hash.tool());
        let mut needed = read.chain(policy.recompute.iter().flat_map(|rule| &rule.after));
        pattern.is_exact() && needed.any(|own| own.as_str() == pattern.as_str())
    };
    pattern.exact_server().zip(tool.server.as_deref()).is_some_and(|names| close(names) || would_lapse())
        && pattern.matches_name(&tool.name)
        && !policy.patterns().any(named_too)
}

/// The type of event in the trail that `named` is a slip for, if none has that very name.
pub fn meant_event<'t>(trail: &'t Trail, named: &str) -> Option<&'t str> {
    let known: BTreeSet<_> = trail.event_types().map(|(_, event_type)| event_type).collect();
    known.iter().copied().find(|real| distance(named, real) <= TYPO_DISTANCE).filter(|_| !known.contains(named))
}

fn nearest<'k>(pattern: &ToolPattern, known: &'k BTreeSet<ToolName>) -> Option<&'k ToolName> {
    let off =
        |tool: &ToolName| distance(pattern.as_str(), &tool.to_string()).min(distance(pattern.as_str(), &tool.name));
    known.iter().min_by_key(|tool| off(tool)).filter(|tool| off(tool) <= 2 * TYPO_DISTANCE)
}

fn distance(one: &str, other: &str) -> usize {
    strsim::osa_distance(&one.to_lowercase(), &other.to_lowercase())
}
