//! Names in a policy that match nothing. A rule with a typo in it would otherwise be switched off unnoticed.
//!
//! | A pattern that matches no tool | Is |
//! |---|---|
//! | Names no tool of TrueForge's own, or none of a connector whose tools are listed | unproven |
//! | Resembles a tool that is there, which no other pattern in its list names | unproven |
//! | Resembles nothing | a note: it may be meant for other agents |

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashSet};

use super::resemblance::{NameIndex, is_glob_slip, is_slip, is_variant};
use crate::finding::{Finding, Judgement};
use crate::policy::{Access, Policy, Source, ToolPattern};
use crate::trail::{ToolName, Trail};

crate::finding::codes! {
    POLICY_TOOL_UNKNOWN = "policy-tool-unknown", Approvals, Unproven,
        "The policy names a tool that the recorded connector does not have, or nearly names a tool or a probe that is there.",
        "Correct the name in the policy, or remove it.";
}

/// For so many unknown names, every tool is tried for a suggestion.
const SUGGESTIONS: usize = 20;

/// Gives the patterns that it reported.
pub fn check<'p>(trail: &Trail, policy: &'p Policy, judgement: &mut Judgement) -> BTreeSet<&'p str> {
    probes(trail, policy, judgement);
    let mut misspelt = BTreeSet::new();
    if policy.patterns().next().is_none() {
        return misspelt;
    }
    let (known, listed) = (KnownTools::new(trail), trail.listed_servers());
    let mut unmatched = BTreeSet::new();
    for list in lists(policy) {
        for pattern in list.patterns.iter().filter(|pattern| !known.has_match(pattern)) {
            if misspelt.contains(pattern.as_str()) {
                continue;
            }
            let is_ruled_out = pattern.is_system() || pattern.exact_server().is_some_and(|own| listed.contains(own));
            let meant = match is_ruled_out {
                true => (misspelt.len() < SUGGESTIONS).then(|| known.nearest(pattern)).flatten(),
                false => known.meant_by(pattern, &list),
            };
            if !is_ruled_out && meant.is_none() {
                unmatched.insert(pattern.as_str());
                continue;
            }
            misspelt.insert(pattern.as_str());
            let evidence =
                if is_ruled_out { "the session has no such tool" } else { "the evidence shows no such tool" };
            let finding =
                Finding::new(&POLICY_TOOL_UNKNOWN, format_args!("the policy names {pattern}, and {evidence}"));
            judgement.add(suggest(finding.about(pattern), meant));
        }
    }
    for pattern in unmatched.difference(&misspelt) {
        judgement.note(format_args!("The policy names {pattern}, which matches no tool in this evidence."));
    }
    misspelt
}

fn suggest(finding: Finding, meant: Option<impl std::fmt::Display>) -> Finding {
    match meant {
        Some(meant) => {
            finding.advise(format_args!("Did you mean {meant}? Correct the name in the policy, or remove it."))
        }
        None => finding,
    }
}

fn probes(trail: &Trail, policy: &Policy, judgement: &mut Judgement) {
    let named: BTreeSet<_> = (policy.sources())
        .filter_map(|source| if let Source::Probe { name, .. } = source { Some(name.as_str()) } else { None })
        .collect();
    let taken: BTreeSet<_> = trail.probes().map(|(_, probe)| probe.name.as_str()).collect();
    for name in named.difference(&taken) {
        if let Some(meant) = taken.difference(&named).find(|real| is_variant(name, real)) {
            let message = format!("the policy names the probe {name}, and the evidence has no such probe");
            judgement.add(suggest(Finding::new(&POLICY_TOOL_UNKNOWN, message), Some(meant)));
        }
    }
}

/// Patterns with one purpose. A list for both `stock-v1` and `stock-v2` names each, and neither is a slip for the other.
struct PatternList<'p> {
    patterns: Vec<&'p ToolPattern>,
    /// Its rules have nothing to do without their tools, so they would lapse when a connector is renamed.
    would_lapse: bool,
    exact: HashSet<&'p str>,
    globs: Vec<&'p ToolPattern>,
}

impl<'p> PatternList<'p> {
    fn of(patterns: impl Iterator<Item = &'p ToolPattern>, would_lapse: bool) -> Self {
        let patterns: Vec<_> = patterns.collect();
        let (exact, globs): (Vec<_>, Vec<_>) = patterns.iter().partition(|pattern| pattern.is_exact());
        Self { exact: exact.into_iter().map(ToolPattern::as_str).collect(), globs, patterns, would_lapse }
    }

    /// Whether it names `tool` as precisely as `pattern` would have.
    fn names_too(&self, tool: &ToolName, pattern: &ToolPattern) -> bool {
        let as_precise = |glob: &&ToolPattern| {
            glob.exact_server().is_some() == pattern.exact_server().is_some()
                && glob.exact_name().is_some() == pattern.exact_name().is_some()
        };
        self.exact.contains(tool.to_string().as_str())
            || (!pattern.is_exact() && self.globs.iter().any(|glob| as_precise(glob) && glob.matches(tool)))
    }
}

/// First the lists that a near miss would switch off, each on its own, and then all that the policy names.
fn lists(policy: &Policy) -> [PatternList<'_>; 7] {
    let declared = |wanted| policy.tools.patterns().filter(move |(_, access)| *access == wanted).map(|(own, _)| own);
    [
        PatternList::of(declared(Access::Forbidden), false),
        PatternList::of(policy.approvers.patterns(), false),
        PatternList::of(policy.recompute.iter().flat_map(|rule| &rule.after), true),
        PatternList::of(policy.state.iter().filter_map(|state| state.hash.tool()), true),
        PatternList::of(policy.state.iter().flat_map(|state| &state.changed_by), false),
        PatternList::of(policy.leaks.iter().flat_map(|rule| rule.tools.iter().flatten()), false),
        PatternList::of(policy.patterns(), false),
    ]
}

/// Every tool that the evidence lists or calls.
struct KnownTools<'t> {
    /// The tools of each connector.
    servers: BTreeMap<&'t str, BTreeSet<&'t str>>,
    system: BTreeSet<&'t str>,
    /// Each connector's tools again, indexed once a slip is sought among them.
    names: HashMap<&'t str, OnceCell<NameIndex<'t>>>,
}

impl<'t> KnownTools<'t> {
    fn new(trail: &'t Trail) -> Self {
        let own = ToolName::HARMLESS.into_iter().chain(ToolName::SYSTEM_READS).chain(ToolName::SYSTEM_WRITES);
        let (mut servers, mut system) = (BTreeMap::<_, BTreeSet<_>>::new(), BTreeSet::from_iter(own));
        system.insert(ToolName::EXEC);
        for list in &trail.tool_lists {
            let names = list.tools.iter().flatten().map(|(name, _)| name.as_str());
            servers.entry(list.server.as_str()).or_default().extend(names);
        }
        for tool in &trail.tools {
            match &tool.server {
                Some(server) => servers.entry(&**server).or_default().insert(&*tool.name),
                None => system.insert(&*tool.name),
            };
        }
        Self { names: servers.keys().map(|server| (*server, OnceCell::new())).collect(), servers, system }
    }

    fn has_match(&self, pattern: &ToolPattern) -> bool {
        let is_among = |names: &BTreeSet<&str>| match pattern.exact_name() {
            Some(name) => names.contains(name),
            None => names.iter().any(|name| pattern.matches_name(name)),
        };
        match pattern.exact_server() {
            _ if pattern.is_system() => is_among(&self.system),
            Some(server) => self.servers.get(server).is_some_and(is_among),
            None => self.servers.iter().any(|(server, names)| pattern.matches_server(server) && is_among(names)),
        }
    }

    /// A tool that `pattern` would name but for a slip in either half.
    fn meant_by(&self, pattern: &ToolPattern, list: &PatternList<'_>) -> Option<ToolName> {
        let (named_server, named_tool) = pattern.as_str().split_once('/')?;
        self.servers.iter().find_map(|(server, names)| {
            let is_near = pattern.matches_server(server)
                || is_variant(named_server, server)
                || (pattern.exact_server().is_none() && is_glob_slip(named_server, server));
            let mut found: Box<dyn Iterator<Item = &str>> = match pattern.exact_name() {
                Some(name) if is_near => Box::new(
                    self.names.get(server)?.get_or_init(|| NameIndex::new(names.iter().copied())).slips_for(name),
                ),
                Some(name) if list.would_lapse => Box::new(names.get(name).copied().into_iter()),
                None if is_near => Box::new(
                    names.iter().copied().filter(|name| pattern.matches_name(name) || is_glob_slip(named_tool, name)),
                ),
                _ => return None,
            };
            found.find_map(|name| Some(ToolName::on(server, name)).filter(|tool| !list.names_too(tool, pattern)))
        })
    }

    fn nearest(&self, pattern: &ToolPattern) -> Option<ToolName> {
        let distance = |real: &str| strsim::osa_distance(&pattern.as_str().to_lowercase(), &real.to_lowercase());
        let on_connectors =
            self.servers.iter().flat_map(|(server, names)| names.iter().map(|name| ToolName::on(server, name)));
        let tools = on_connectors.chain(self.system.iter().map(|name| ToolName { server: None, name: (*name).into() }));
        let scored = tools.map(|tool| (distance(&tool.to_string()).min(distance(&tool.name)), tool));
        scored.min().filter(|(distance, _)| *distance <= 4).map(|(_, tool)| tool)
    }
}

/// The type of event in the trail that `named` is a slip for, if none has that very name.
pub fn meant_event<'t>(trail: &'t Trail, named: &str) -> Option<&'t str> {
    let known: BTreeSet<_> = trail.event_types().map(|(_, event_type)| event_type).collect();
    known.iter().copied().find(|real| is_slip(named, real)).filter(|_| !known.contains(named))
}
