//! The `[compare]` table: the differences between two runs that do not count.

use regex::Regex;
use serde::Deserialize;

use super::{Pointer, ToolPattern};
use crate::trail::ToolName;

/// How `proofmark compare` treats differences.
#[derive(Debug, Clone, Default, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Compare {
    /// Values that may differ between two runs, such as generated ids and times.
    #[schemars(with = "Vec<Written>")]
    pub ignore: Vec<Ignore>,
}

/// Values that may differ. In a pointer, `*` stands for any one key or index.
#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Ignore")]
struct Written {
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
#[serde(try_from = "Written")]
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
pub enum Subject<'a> {
    Tool(Facet, &'a ToolName),
    Probe(&'a str),
}

impl TryFrom<Written> for Ignore {
    type Error = String;

    fn try_from(Written { tool, probe, at, arg, definition, matching }: Written) -> Result<Self, String> {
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
        let matching = matching.as_deref().map(Regex::new).transpose().map_err(|error| {
            format!("matching is not a regular expression\n{}", error.to_string().lines().last().unwrap_or_default())
        })?;
        Ok(Self { owner, pointer, matching })
    }
}

impl Ignore {
    pub fn applies_to(&self, subject: Subject<'_>) -> bool {
        match (&self.owner, subject) {
            (Owner::Tool(own, pattern), Subject::Tool(facet, tool)) => *own == facet && pattern.matches(tool),
            (Owner::Probe(own), Subject::Probe(name)) => own == name,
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
