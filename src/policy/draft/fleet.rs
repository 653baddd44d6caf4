//! A first policy for several agents, from a folder of their sessions.
//!
//! Like a draft from one session, it changes no session's verdict.

use std::collections::{BTreeMap, BTreeSet};

use super::{APPROVALS, Drafter, LEAKS, SCOPE, commented, list, name, state_rules, witness_rule};
use crate::policy::quoted;
use crate::trail::{InForce, Setup, ToolName, Trail};

/// The pins that take a list of values, any of which will do.
const TAKE_SEVERAL: [&str; 2] = ["model", "instructions_sha256"];

/// A draft in the making. It keeps a few names and digests, and no session.
#[derive(Default)]
pub struct FleetDraft {
    sessions: usize,
    /// Whether each tool writes, if all its annotations say the same.
    writes: BTreeMap<ToolName, Option<bool>>,
    /// The tool that reads each connector's state, as a policy names it.
    readings: BTreeMap<String, String>,
    probes: BTreeSet<String>,
    agents: BTreeMap<String, AgentPins>,
    inline: usize,
    /// Sessions that do not say what their agent is, and that any rule for one agent would leave unproven.
    unnamed: usize,
}

/// What one saved agent's specs had in them.
#[derive(Default)]
struct AgentPins {
    sessions: usize,
    /// Those of its sessions in which some turn has no spec that is shown to have been in force.
    unshown: usize,
    /// The values of each pin, with `None` if some spec gave it none.
    values: Vec<(&'static str, BTreeSet<Option<String>>)>,
    /// The tools that every spec gates.
    gated: Option<BTreeSet<String>>,
}

impl FleetDraft {
    /// Takes in a session. `agent` is the name of its saved agent. Evidence with no session in it is passed over.
    pub fn add(&mut self, trail: &Trail, agent: Option<String>) {
        if trail.session.is_none() && trail.turns.is_empty() {
            return;
        }
        let drafter = Drafter::new(trail);
        self.sessions += 1;
        for (tool, own) in &drafter.writes {
            self.writes.entry(tool.clone()).and_modify(|known| *known = own.filter(|_| known == own)).or_insert(*own);
        }
        self.readings.extend(drafter.readings());
        self.probes.extend(drafter.probes());
        match agent {
            Some(name) => self.agents.entry(name).or_default().add(&drafter),
            None if trail.setups.iter().any(|setup| setup.inline) => self.inline += 1,
            None => self.unnamed += 1,
        }
    }

    /// The text of a valid policy. `None` if it was given no session.
    pub fn finish(&self) -> Option<String> {
        let mut sections = vec![
            format!(
                "# Drafted by `proofmark draft` from {}. It says what they did, which need not be\n\
                 # what they should have done. Lines in comments are guesses: switch on those that are true.\n\
                 # Then: proofmark verify FOLDER --policy FILE\n",
                crate::phrases::counted(self.sessions, "session")
            ),
            self.tools(),
            APPROVALS.to_owned(),
            witness_rule(&self.writes),
            SCOPE.to_owned(),
            state_rules(&self.readings, &self.probes),
            LEAKS.to_owned(),
        ];
        if !self.agents.is_empty() {
            let names = list(self.agents.keys().map(|name| quoted(name)));
            let inline = if self.inline > 0 { " It would fail the sessions that have an inline agent." } else { "" };
            let only_these = commented(&format!("[agent]\nname = {names}\n"));
            sections.push(format!("# Fail the session of any agent that has no section below.{inline}\n{only_these}"));
            sections.push("# Each agent's own rules. To date a rule, give its section `since` or `until`.".to_owned());
        }
        if self.unnamed > 0 && !self.agents.is_empty() {
            sections.push("# They are off, as some sessions do not name their agent (rule-scope-unknown).".to_owned());
        }
        for (name, pins) in &self.agents {
            let section =
                format!("[[when]]\nagents = [{}]\n\n[when.agent]\nkind = \"saved\"\n{}", quoted(name), pins.lines());
            sections.push(if self.unnamed > 0 { commented(&section) } else { section });
        }
        (self.sessions > 0).then(|| sections.join("\n"))
    }

    fn tools(&self) -> String {
        let those = |wanted| {
            list(self.writes.iter().filter(|(_, writes)| **writes == wanted).filter_map(|(tool, _)| name(tool)))
        };
        let mut out =
            "# As the connectors describe their own tools, which verifying goes by anyway. Naming a tool leaves\n\
             # unproven the sessions from before its connector had it.\n[tools]\n"
                .to_owned();
        out += &commented(&format!("read = {}\nwrite = {}\nforbid = []\n", those(Some(false)), those(Some(true))));
        if self.writes.values().any(Option::is_none) {
            out += "# These do not say whether they write, or not always the same. List each under read or write:\n";
            out += &commented(&those(None));
        }
        out
    }
}

impl AgentPins {
    fn add(&mut self, drafter: &Drafter<'_>) {
        let (trail, in_force) = (drafter.trail, InForce::new(drafter.trail));
        let mut setups = BTreeMap::<u32, &Setup>::new();
        let mut is_shown = in_force.mounted_outside.is_empty() && !trail.setups.is_empty();
        for (_, shown) in in_force.each_turn() {
            is_shown &= shown.is_ok();
            setups.extend(shown.ok().map(|shown| (shown.setup.entry, shown.setup)));
        }
        if !is_shown || trail.turns.is_empty() {
            setups.extend(trail.setups.last().map(|last| (last.entry, last)));
        }
        self.sessions += 1;
        self.unshown += usize::from(!is_shown);
        for setup in setups.into_values() {
            let pins = drafter.spec_values(setup);
            self.values.resize_with(pins.len(), Default::default);
            for ((key, values), (own_key, value)) in self.values.iter_mut().zip(pins) {
                *key = own_key;
                values.insert(value);
            }
            let gated = drafter.gated(setup);
            self.gated.get_or_insert_with(|| gated.clone()).retain(|tool| gated.contains(tool));
        }
    }

    fn lines(&self) -> String {
        let line = |(key, values): &(&str, BTreeSet<Option<String>>)| {
            let values: Vec<_> = values.iter().cloned().collect::<Option<_>>()?;
            Some(match values.as_slice() {
                [only] => format!("{key} = {only}\n"),
                _ if TAKE_SEVERAL.contains(key) => format!("{key} = {}\n", list(values)),
                _ => format!("# {key} was not always the same\n"),
            })
        };
        let mut lines: String = self.values.iter().filter_map(line).collect();
        lines.extend(self.gated.iter().map(|gated| format!("gated = {}\n", list(gated.iter().cloned()))));
        if self.unshown == 0 {
            return lines;
        }
        format!(
            "# In {} of its {}, no spec is shown to have been in force. With these pins those are\n\
             # unproven (spec-not-shown); `record --all --follow` shows it for later ones.\n{}",
            self.unshown,
            crate::phrases::counted(self.sessions, "session"),
            commented(&lines)
        )
    }
}
