//! The `[compare]` table: the differences between two runs that do not count.

use regex::Regex;
use serde::Deserialize;

use super::{Pointer, ToolPattern, Value};
use crate::trail::ToolName;

/// How `proofmark compare` treats differences.
#[derive(Debug, Clone, Default, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Compare {
    /// Values that may differ between two runs, such as generated ids and times.
    #[schemars(with = "Vec<IgnoreTable>")]
    pub ignore: Vec<Ignore>,
    /// Values that a server makes up and later calls use, such as ids. `replay` carries them forward.
    #[schemars(with = "Vec<WrittenGenerated>")]
    pub generated: Vec<Generated>,
}

/// A value that a tool makes up.
#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Generated")]
struct WrittenGenerated {
    /// The tool, as `server/tool`; either half may be a glob.
    tool: ToolPattern,
    /// A JSON Pointer into the tool's result, in which `*` is each item of an array.
    at: Option<Pointer>,
    /// A regular expression for the value inside a text. If it has a group, the first is the value.
    matching: Option<String>,
    /// For a short value, such as a counter: the names of all the members that hold one.
    members: Option<Vec<String>>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "WrittenGenerated")]
pub struct Generated {
    pub tool: ToolPattern,
    at: Pointer,
    matching: Option<Regex>,
    pub members: Option<Vec<String>>,
}

impl TryFrom<WrittenGenerated> for Generated {
    type Error = String;

    fn try_from(WrittenGenerated { tool, at, matching, members }: WrittenGenerated) -> Result<Self, String> {
        if at.is_none() && matching.is_none() {
            return Err("this rule does not say where the value is\ngive at, matching or both".to_owned());
        }
        Ok(Self { tool, at: at.unwrap_or_default(), matching: compiled(matching)?, members })
    }
}

impl Generated {
    /// The text of each value that it names in a result, with `None` wherever there is no string or number.
    pub fn values_in(&self, result: &str) -> Vec<Option<String>> {
        let scalar = |value: Value| match value.to_json() {
            serde_json::Value::String(text) => Some(text.trim().to_owned()).filter(|text| !text.is_empty()),
            serde_json::Value::Number(_) => value.text().map(|digits| digits.trim().to_owned()),
            _ => None,
        };
        let values = self.at.values_in(result).into_iter();
        let Some(regex) = &self.matching else { return values.map(|value| scalar(value?)).collect() };
        let matches = |value: Option<Value>| {
            let found = regex.captures_iter(value.as_ref().and_then(Value::text).unwrap_or_default());
            let found = found.map(|groups| Some(groups.get(1).or(groups.get(0))?.as_str().to_owned()));
            found.map(|text| text.filter(|text| !text.is_empty())).collect::<Vec<_>>()
        };
        values.flat_map(matches).collect()
    }

    /// Its `at` and `matching`, as written.
    pub fn place(&self) -> (String, Option<String>) {
        (self.at.to_string(), self.matching.as_ref().map(Regex::to_string))
    }

    /// The name of the member that holds the value in the result.
    pub fn own_member(&self) -> String {
        let is_name = |token: &&str| *token != "*" && token.parse::<usize>().is_err();
        self.at.as_str().rsplit('/').find(is_name).unwrap_or_default().to_owned()
    }

    /// The members that it says hold its values.
    pub fn members(&self) -> Vec<String> {
        self.members.iter().flatten().cloned().chain([self.own_member()]).collect()
    }
}

fn compiled(matching: Option<String>) -> Result<Option<Regex>, String> {
    matching.as_deref().map(Regex::new).transpose().map_err(|error| {
        format!("matching is not a regular expression\n{}", error.to_string().lines().last().unwrap_or_default())
    })
}

/// Values that may differ. In a pointer, `*` stands for any one key or index.
#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Ignore")]
struct IgnoreTable {
    /// The tool, as `server/tool`; either half may be a glob.
    tool: Option<ToolPattern>,
    /// The probe, by name.
    probe: Option<String>,
    /// A JSON Pointer into the tool's result or the probe's state.
    at: Option<Pointer>,
    /// A JSON Pointer into the tool's arguments.
    arg: Option<Pointer>,
    /// A JSON Pointer into the tool's listed definition, such as `/description`.
    definition: Option<Pointer>,
    /// A regular expression. Only the text that it matches may differ.
    matching: Option<String>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "IgnoreTable")]
pub struct Ignore {
    owner: Owner,
    pointer: Pointer,
    matching: Option<Regex>,
}

#[derive(Debug, Clone)]
enum Owner {
    Tool(Facet, ToolPattern),
    Probe(String),
}

/// One of the values that belong to a tool.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Facet {
    Arguments,
    Result,
    Definition,
}

/// A value that two runs both have.
#[derive(Debug, Clone, Copy)]
pub enum ComparedValue<'a> {
    Tool(Facet, &'a ToolName),
    Probe(&'a str),
}

impl TryFrom<IgnoreTable> for Ignore {
    type Error = String;

    fn try_from(IgnoreTable { tool, probe, at, arg, definition, matching }: IgnoreTable) -> Result<Self, String> {
        let places = [(Facet::Result, at), (Facet::Arguments, arg), (Facet::Definition, definition)];
        let mut places = places.into_iter().filter_map(|(facet, pointer)| Some((facet, pointer?)));
        let (facet, pointer) = match (places.next(), places.next()) {
            (Some(place), None) => place,
            (None, _) if matching.is_some() => (Facet::Result, Pointer::default()),
            _ => {
                return Err(
                    "this rule does not say what to ignore\ngive one of at, arg and definition, or matching".to_owned()
                );
            }
        };
        let owner = match (tool, probe, facet) {
            (Some(tool), None, _) => Owner::Tool(facet, tool),
            (None, Some(probe), Facet::Result) => Owner::Probe(probe),
            (None, Some(_), _) => return Err("a probe has only state\nname the place with at".to_owned()),
            _ => return Err("this rule does not say whose value it is\nname either a tool or a probe".to_owned()),
        };
        Ok(Self { owner, pointer, matching: compiled(matching)? })
    }
}

impl Ignore {
    pub fn applies_to(&self, subject: ComparedValue<'_>) -> bool {
        match (&self.owner, subject) {
            (Owner::Tool(own, pattern), ComparedValue::Tool(facet, tool)) => *own == facet && pattern.matches(tool),
            (Owner::Probe(own), ComparedValue::Probe(name)) => own == name,
            _ => false,
        }
    }

    /// Whether `pointer` is the place that this names, or lies inside it.
    pub fn covers(&self, pointer: &str) -> bool {
        let mut tokens = pointer.split('/');
        self.pointer.as_str().split('/').all(|own| tokens.next().is_some_and(|token| own == "*" || own == token))
    }

    /// `None` if all that it covers may differ.
    pub fn matching(&self) -> Option<&Regex> {
        self.matching.as_ref()
    }
}
