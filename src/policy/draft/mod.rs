//! A first policy for an agent, from one of its sessions.
//!
//! A fresh draft never changes the verdict on its own bundle. So it states only what verifying would take from
//! the bundle anyway, and pins only what the bundle shows to have held throughout. The rest is in comments.

mod fleet;
mod pins;

use std::collections::{BTreeMap, BTreeSet};

pub use fleet::FleetDraft;

use super::command::Command;
use super::forms::quoted;
use super::pattern::ToolPattern;
use super::value::digest_in;
use crate::json::Doc;
use crate::trail::{Attempt, ToolList, ToolName, Trail};

const HASHING: [&str; 4] = [
    "printf %s '{payload}' | sha256sum",
    "printf '%s' '{payload}' | sha256sum",
    "printf %s '{payload}' | base64 --decode | sha256sum",
    "printf '%s' '{payload}' | base64 --decode | sha256sum",
];

const APPROVALS: &str =
    "[approvals]\n# standing = \"refuse\"  # or \"accept\"\n# max_age = \"15m\"  # from the request to the write\n";

const LEAKS: &str = "# Text that must not be in the trail. A redacted bundle cannot be searched.\n\
         # [[leaks]]\n# detect = [\"credentials\"]  # also \"email\" and \"phone\"\n# canaries = [\"a planted secret\"]\n";

const SCOPE: &str = "# No session may be left out: each must be in a folder that `record --all` keeps.\n\
         # [scope]\n# required = true\n# max_age = \"36h\"  # since the recorder last went through the server\n";

/// The text of a valid policy.
pub fn draft(trail: &Trail) -> String {
    let drafter = Drafter::new(trail);
    let readings = drafter.readings();
    let sections = [
        "# Drafted by `proofmark draft` from one session. It says what that session did, which need not be\n\
         # what it should have done. Lines in comments are guesses: switch on those that are true.\n\
         # Then: proofmark verify BUNDLE --policy FILE\n"
            .to_owned(),
        drafter.tools(),
        APPROVALS.to_owned(),
        witness_rule(&drafter.writes),
        SCOPE.to_owned(),
        state_rules(&readings, &drafter.probes()),
        drafter.recompute(&readings),
        drafter.sequence(),
        "# A value and what must hold of it: equals, is, schema, shown, sha256_of, occurs_once_in.\n\
         # [[values]]\n# value = { tool = \"server/release\", arg = \"/hash\" }\n\
         # equals = { tool = \"server/validate\", at = \"/hash\" }\n"
            .to_owned(),
        LEAKS.to_owned(),
        drafter.agent(),
    ];
    sections.join("\n")
}

/// Each tool in these lists, with whether its annotations say that it writes.
fn listed(lists: &[ToolList]) -> impl Iterator<Item = (ToolName, Option<bool>)> {
    lists.iter().flat_map(|list| {
        list.tools.iter().flatten().map(|(name, hints)| (ToolName::on(&list.server, name), hints.writes()))
    })
}

struct Drafter<'t> {
    trail: &'t Trail,
    /// Whether each tool writes, if its annotations say.
    writes: BTreeMap<ToolName, Option<bool>>,
}

impl<'t> Drafter<'t> {
    fn new(trail: &'t Trail) -> Self {
        let mut writes = BTreeMap::new();
        for (tool, own) in listed(&trail.tool_lists) {
            writes.entry(tool).or_insert(own);
        }
        // A tool is a read, or a write, only if every list says so.
        for (tool, own) in listed(&trail.tool_lists).chain(listed(&trail.later_tool_lists)) {
            writes.entry(tool).and_modify(|known| *known = own.filter(|_| *known == own));
        }
        for tool in trail.tools.iter().filter(|tool| tool.server.is_some()) {
            writes.entry(tool.clone()).or_insert(None);
        }
        Self { trail, writes }
    }

    fn tools(&self) -> String {
        let those = |wanted| {
            list(self.writes.iter().filter(|(_, writes)| **writes == wanted).filter_map(|(tool, _)| name(tool)))
        };
        let mut out = format!(
            "# As the connectors describe their own tools.\n[tools]\nread = {}\nwrite = {}\n# forbid = []\n",
            those(Some(false)),
            those(Some(true))
        );
        if self.writes.values().any(Option::is_none) {
            out += "# These do not say whether they write. Move each to read or to write:\n";
            out += &commented(&those(None));
        }
        out
    }

    /// For each connector, the first tool that took no arguments, wrote nothing and gave a digest, with its place.
    fn readings(&self) -> BTreeMap<String, String> {
        let mut found = BTreeMap::new();
        let mut tried = BTreeSet::new();
        for attempt in
            self.trail.attempts.iter().filter(|attempt| self.trail.has_result(attempt) && tried.insert(attempt.tool))
        {
            let tool = &self.trail[attempt.tool];
            let is_plain_read = self.writes.get(tool) == Some(&Some(false))
                && self.trail.with_input(attempt, |input| input.pairs().next().is_none()).present() == Some(true);
            let at = self.trail.whole_result(attempt).present().filter(|_| is_plain_read).and_then(place_of_digest);
            if let Some(((server, tool), at)) = tool.server.as_deref().zip(name(tool)).zip(at) {
                found.entry(server.to_owned()).or_insert(format!("{{ tool = {tool}, at = {} }}", quoted(&at)));
            }
        }
        found
    }

    /// The probes' names, quoted.
    fn probes(&self) -> BTreeSet<String> {
        self.trail.probes().map(|(_, probe)| quoted(&probe.name)).collect()
    }

    fn recompute(&self, readings: &BTreeMap<String, String>) -> String {
        let trail = self.trail;
        let execs = trail.attempts.iter().filter(|attempt| trail[attempt.tool].is_exec());
        let used = execs.filter_map(|attempt| trail.exec(attempt).present()).find_map(|exec| {
            let is_it = |text: &&str| {
                Command::try_from((*text).to_owned()).is_ok_and(|command| command.invocation(&exec).is_some())
            };
            HASHING.into_iter().find(is_it)
        });
        let write = self.ran().filter(|attempt| self.writes.get(&trail[attempt.tool]) == Some(&Some(true))).find_map(
            |attempt| {
                let tool = &trail[attempt.tool];
                name(tool).zip(readings.get(tool.server.as_deref()?).cloned())
            },
        );
        let example =
            || ("\"server/write\"".to_owned(), "{ tool = \"server/state_hash\", at = \"/sha256\" }".to_owned());
        let (after, equals) = write.unwrap_or_else(example);
        let rule = format!(
            "[[recompute]]\nafter = {after}\ncommand = {}\nequals = {equals}\n",
            quoted(used.unwrap_or(HASHING[0]))
        );
        format!(
            "# After each such write, the sandbox works out the digest for itself.\n{}\n\
             # [sandbox]\n# allow = []  # any other commands that may run\n# before_write = \"forbid\"\n",
            commented(&rule)
        )
    }

    fn sequence(&self) -> String {
        let mut seen = BTreeSet::new();
        let steps = self.ran().filter(|attempt| seen.insert(attempt.tool)).filter_map(|attempt| {
            let outcome = if attempt.allowed { ", outcome = \"approved\"" } else { "" };
            Some(format!("{{ tool = {}{outcome} }}", name(&self.trail[attempt.tool])?))
        });
        let steps = Some(list(steps)).filter(|steps| steps != "[]");
        let rules = format!(
            "[[sequence]]\nsteps = {}\n\n[allow]\ntools = {}\n",
            steps.as_deref().unwrap_or("[{ tool = \"server/tool\" }]"),
            list(self.trail.tools.iter().collect::<BTreeSet<_>>().into_iter().filter_map(name))
        );
        format!("# The tools in the order that they first succeeded, and all that were called.\n{}", commented(&rules))
    }

    fn ran(&self) -> impl Iterator<Item = &'t Attempt> {
        self.trail.attempts.iter().filter(|attempt| self.trail.has_result(attempt))
    }
}

/// It names each connector with a tool that is not known to be read-only.
fn witness_rule(writes: &BTreeMap<ToolName, Option<bool>>) -> String {
    let may_write = writes.iter().filter(|(_, writes)| **writes != Some(false));
    let mut connectors: BTreeSet<_> = may_write.filter_map(|(tool, _)| tool.server.as_deref()).collect();
    if connectors.is_empty() {
        connectors.insert("server");
    }
    format!(
        "# Only these connectors can write, and only through a witness. Then verify with --witness DIR.\n{}",
        commented(&format!("[witness]\nconnectors = {}\n", list(connectors.into_iter().map(quoted))))
    )
}

fn state_rules(readings: &BTreeMap<String, String>, probes: &BTreeSet<String>) -> String {
    let rule = |hash: &str, changed_by: &str| format!("[[state]]\nhash = {hash}\nchanged_by = [{changed_by}]\n");
    let all_of = |server: &str| quoted(&format!("{}/*", globset::escape(server)));
    let mut rules: Vec<_> = readings.iter().map(|(server, hash)| commented(&rule(hash, &all_of(server)))).collect();
    rules.extend(probes.iter().map(|probe| commented(&rule(&format!("{{ probe = {probe} }}"), "\"server/*\""))));
    if rules.is_empty() {
        rules.push(commented(&rule("{ tool = \"server/state_hash\", at = \"/sha256\" }", "\"server/*\"")));
    }
    format!(
        "# State changes only across an approved write. It must be read before and after each.\n\
             # Under changed_by, list only tools whose every change shows in the hash: equal readings clear them.\n{}",
        rules.join("\n")
    )
}

/// The pointer to the first digest in a result: all of it, or one of its members.
fn place_of_digest(result: &str) -> Option<String> {
    let member = || {
        let doc = Doc::parse(result).ok()?;
        let (key, _) =
            doc.root().members().find(|(_, value)| value.as_str().is_some_and(|text| digest_in(&text).is_some()))?;
        Some(format!("/{}", key.replace('~', "~0").replace('/', "~1")))
    };
    digest_in(result).map(|_| String::new()).or_else(member)
}

/// `None` for a tool that no pattern can name alone.
fn name(tool: &ToolName) -> Option<String> {
    let text = globset::escape(&tool.to_string());
    ToolPattern::try_from(text.clone()).is_ok_and(|pattern| pattern.matches(tool)).then(|| quoted(&text))
}

fn list(items: impl IntoIterator<Item = String>) -> String {
    let items: Vec<_> = items.into_iter().collect();
    let line = items.join(", ");
    if line.len() <= 80 { format!("[{line}]") } else { format!("[\n  {},\n]", items.join(",\n  ")) }
}

fn commented(text: &str) -> String {
    text.lines().map(|line| if line.is_empty() { "\n".to_owned() } else { format!("# {line}\n") }).collect()
}
