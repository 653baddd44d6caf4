//! The `[[when]]` tables: rules for some agents, or for some dates.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex, PoisonError};

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de};

use super::approvers::Approvers;
use super::forms::{self, NonEmpty};
use super::{
    Access, AgentRule, AllowRule, Approvals, DayOrTime, Leaks, Policy, Recompute, Sandbox, Sequence, State, Tools,
    Values,
};
use crate::trail::ToolName;

/// Rules that hold only for some agents, or for what happened between two dates. Its lists and [[tables]] add to
/// those outside it, and each other [table] takes the place of the one outside it.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table")]
#[schemars(rename = "When")]
struct WhenTable {
    /// The saved agents whose sessions it covers.
    agents: Option<NonEmpty<String>>,
    /// The first day or moment that it covers.
    since: Option<DayOrTime>,
    /// The last day or moment that it covers.
    until: Option<DayOrTime>,
    #[serde(default)]
    tools: Tools,
    approvals: Option<Approvals>,
    approvers: Option<Approvers>,
    #[serde(default)]
    state: Vec<State>,
    #[serde(default)]
    recompute: Vec<Recompute>,
    sandbox: Option<Sandbox>,
    #[serde(default)]
    sequence: Vec<Sequence>,
    allow: Option<AllowRule>,
    #[serde(default, deserialize_with = "forms::each")]
    values: Vec<Values>,
    #[serde(default, deserialize_with = "forms::each")]
    leaks: Vec<Leaks>,
    agent: Option<AgentRule>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(try_from = "WhenTable")]
#[schemars(with = "WhenTable", inline)]
pub struct Section {
    pub agents: Option<NonEmpty<String>>,
    /// The first and the last millisecond that it covers.
    pub since: Option<i64>,
    pub until: Option<i64>,
    /// Its own tables and no others.
    pub(super) rules: Policy,
    /// Those of its tables that take the place of one outside it.
    replaces: Vec<SingleTable>,
}

/// The tables of which only one can be in force.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum SingleTable {
    Approvals,
    Approvers,
    Sandbox,
    Allow,
    Agent,
}

impl TryFrom<WhenTable> for Section {
    type Error = &'static str;

    fn try_from(table: WhenTable) -> Result<Self, Self::Error> {
        let since = table.since.map(|since| since.start.as_millisecond());
        let until = table.until.map(|until| until.end.as_millisecond());
        if table.agents.is_none() && since.is_none() && until.is_none() {
            return Err("this section is limited to nothing\nadd agents, since or until");
        }
        if since.zip(until).is_some_and(|(since, until)| until < since) {
            return Err("this section ends before it begins\ncorrect since or until");
        }
        let given = [
            (SingleTable::Approvals, table.approvals.is_some()),
            (SingleTable::Approvers, table.approvers.is_some()),
            (SingleTable::Sandbox, table.sandbox.is_some()),
            (SingleTable::Allow, table.allow.is_some()),
            (SingleTable::Agent, table.agent.is_some()),
        ];
        let replaces: Vec<_> = given.into_iter().filter_map(|(table, is_given)| is_given.then_some(table)).collect();
        let rules = Policy {
            tools: table.tools,
            approvals: table.approvals.unwrap_or_default(),
            approvers: table.approvers.unwrap_or_default(),
            state: table.state,
            recompute: table.recompute,
            sandbox: table.sandbox.unwrap_or_default(),
            sequence: table.sequence,
            allow: table.allow.unwrap_or_default(),
            values: table.values,
            leaks: table.leaks,
            agent: table.agent.unwrap_or_default(),
            ..Policy::default()
        };
        // Most likely its tables lack their `when.`, and so hold for every session.
        if replaces.is_empty() && rules.session_checks().is_empty() && rules.tools.patterns().next().is_none() {
            return Err(
                "this section has no rules\nstart the name of each of its tables with `when.`, as in [when.agent]",
            );
        }
        Ok(Self { agents: table.agents, since, until, rules, replaces })
    }
}

impl Section {
    /// `agent` is the name of a saved agent, or `None` for an inline one.
    pub fn covers_agent(&self, agent: Option<&str>) -> bool {
        self.agents.as_ref().is_none_or(|names| names.iter().any(|name| Some(name.as_str()) == agent))
    }

    pub fn is_dated(&self) -> bool {
        self.since.is_some() || self.until.is_some()
    }

    /// Whether it covers any time from `start` to `end`, in milliseconds.
    pub fn covers_time(&self, start: i64, end: i64) -> bool {
        self.since.is_none_or(|since| since <= end) && self.until.is_none_or(|until| start <= until)
    }

    /// A table that both would replace for some session.
    fn clash_with(&self, other: &Self) -> Option<SingleTable> {
        let table = self.replaces.iter().find(|table| other.replaces.contains(table))?;
        let share_time = self.covers_time(other.since.unwrap_or(i64::MIN), other.until.unwrap_or(i64::MAX));
        let share_agent =
            self.agents.as_ref().is_none_or(|names| names.iter().any(|name| other.covers_agent(Some(name))));
        (share_time && share_agent).then_some(*table)
    }

    fn add_to(&self, policy: &mut Policy) {
        let rules = &self.rules;
        policy.tools.extend(&rules.tools);
        policy.state.extend_from_slice(&rules.state);
        policy.recompute.extend_from_slice(&rules.recompute);
        policy.sequence.extend_from_slice(&rules.sequence);
        policy.values.extend_from_slice(&rules.values);
        policy.leaks.extend_from_slice(&rules.leaks);
        for table in &self.replaces {
            match table {
                SingleTable::Approvals => policy.approvals = rules.approvals.clone(),
                SingleTable::Approvers => {
                    let delivered = policy.approvers.delivered.clone();
                    policy.approvers = rules.approvers.clone();
                    policy.approvers.delivered = delivered;
                }
                SingleTable::Sandbox => policy.sandbox = rules.sandbox.clone(),
                SingleTable::Allow => policy.allow = rules.allow.clone(),
                SingleTable::Agent => policy.agent = rules.agent.clone(),
            }
        }
    }
}

#[derive(Debug, Default)]
pub struct Sections {
    list: Arc<[Section]>,
    /// The policy under each choice of sections that has been asked for. Many sessions share a few.
    combined: Mutex<BTreeMap<Vec<usize>, Arc<Policy>>>,
}

/// A copy of a policy may be changed, so it combines its sections anew.
impl Clone for Sections {
    fn clone(&self) -> Self {
        Self { list: Arc::clone(&self.list), combined: Mutex::default() }
    }
}

impl<'de> Deserialize<'de> for Sections {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        let list: Vec<Section> = forms::each(source)?;
        for (later, section) in list.iter().enumerate() {
            let clash =
                list[..later].iter().enumerate().find_map(|(index, other)| Some((index, section.clash_with(other)?)));
            if let Some((earlier, table)) = clash {
                let (table, earlier, later) = (format!("{table:?}").to_lowercase(), earlier + 1, later + 1);
                return Err(de::Error::custom(format_args!(
                    "the [[when]] sections {earlier} and {later} both give [when.{table}] for the same agent and time\n\
                     let one end before the other begins: `until` covers the whole of its day"
                )));
            }
        }
        Ok(Self { list: list.into(), combined: Mutex::default() })
    }
}

impl Policy {
    pub(crate) fn sections(&self) -> &[Section] {
        &self.when.list
    }

    /// The rules outside any section, and then those of each section.
    pub(crate) fn layers(&self) -> impl Iterator<Item = &Self> + Clone {
        std::iter::once(self).chain(self.sections().iter().map(|section| &section.rules))
    }

    /// Changes the rules outside any section, and then those of each section.
    pub(super) fn change_layers<E>(&mut self, mut change: impl FnMut(&mut Self) -> Result<(), E>) -> Result<(), E> {
        change(self)?;
        Arc::make_mut(&mut self.when.list).iter_mut().try_for_each(|section| change(&mut section.rules))
    }

    pub(crate) fn every_state(&self) -> impl Iterator<Item = &State> {
        self.layers().flat_map(|layer| &layer.state)
    }

    /// The saved agents that some section names.
    pub(crate) fn named_agents(&self) -> BTreeSet<&str> {
        self.sections().iter().flat_map(|section| section.agents.iter().flatten()).map(String::as_str).collect()
    }

    /// The policy for one agent at one time, in milliseconds. `None` is any agent that no section names.
    pub(crate) fn in_force(&self, agent: Option<&str>, time: i64) -> Arc<Self> {
        let covers = |section: &Section| section.covers_agent(agent) && section.covers_time(time, time);
        self.with_sections(&Vec::from_iter((0..self.sections().len()).filter(|&place| covers(&self.sections()[place]))))
    }

    /// From the most lenient to the strictest, what a tool may count as in a call whose agent is not known.
    /// `otherwise` is what it counts as where no list names it.
    pub(crate) fn access_for_any_agent(&self, tool: &ToolName, time: i64, otherwise: Access) -> RangeInclusive<Access> {
        let under = |policy: &Self| policy.tools.access(tool).unwrap_or(otherwise);
        let unnamed = if self.sections().is_empty() { under(self) } else { under(&self.in_force(None, time)) };
        let named = self.named_agents().into_iter().map(|agent| under(&self.in_force(Some(agent), time)));
        named.fold(unnamed..=unnamed, |range, access| access.min(*range.start())..=access.max(*range.end()))
    }

    /// The policy with the sections at these places in force, and no others. It has no sections of its own.
    pub(crate) fn with_sections(&self, places: &[usize]) -> Arc<Self> {
        let mut combined = self.when.combined.lock().unwrap_or_else(PoisonError::into_inner);
        let policy = combined.entry(places.to_vec()).or_insert_with(|| {
            let mut policy = Self { when: Sections::default(), ..self.clone() };
            places.iter().for_each(|place| self.sections()[*place].add_to(&mut policy));
            Arc::new(policy)
        });
        Arc::clone(policy)
    }
}
