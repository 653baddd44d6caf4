//! The `[[values]]` tables.

use schemars::JsonSchema;
use serde::Deserialize;

use super::forms::{NonEmpty, Pin};
use super::pattern::ToolPattern;
use super::schema::Schema;
use super::source::Source;
use super::value::Value;
use crate::json::Digest;

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(try_from = "ValuesTable")]
#[schemars(with = "ValuesTable", inline)]
pub struct Values {
    pub name: Option<String>,
    pub value: Source,
    pub tests: Vec<Test>,
    pub optional: bool,
    pub last: bool,
    pub every_call: bool,
}

#[derive(Debug, Clone)]
pub enum Test {
    Is(Value),
    Sha256(Digest),
    CanonicalSha256(Digest),
    Schema(Schema),
    Shown,
    ShownBefore(NonEmpty<ToolPattern>),
    Against(Relation, Box<Source>),
}

#[derive(Debug, Clone, Copy)]
pub enum Relation {
    Equals,
    Sha256Of,
    CanonicalSha256Of,
    OccursOnceIn,
}

/// A value, and what must hold each time that it occurs. Any other value is taken from the same
/// call, or else is the latest before it on its branch.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table")]
#[schemars(rename = "Values")]
struct ValuesTable {
    /// What reports call it.
    name: Option<String>,
    value: Source,
    /// It equals this other value.
    equals: Option<Source>,
    /// It equals this constant.
    is: Option<serde_json::Value>,
    /// Its text has this SHA-256.
    sha256: Option<Pin>,
    /// Its RFC 8785 form has this SHA-256.
    canonical_sha256: Option<Pin>,
    /// It is the SHA-256 of this other value's text.
    sha256_of: Option<Source>,
    /// It is the SHA-256 of this other value's RFC 8785 form.
    canonical_sha256_of: Option<Source>,
    /// It meets this JSON Schema, written as a table or as JSON in a string.
    schema: Option<Schema>,
    /// The model went on to show it to the person, byte for byte.
    #[serde(default)]
    shown: bool,
    /// The model showed its latest occurrence before each call to these tools was let go.
    shown_before: Option<NonEmpty<ToolPattern>>,
    /// Its text occurs exactly once in this other value.
    occurs_once_in: Option<Source>,
    /// A session in which the value never occurs is not unproven for that.
    #[serde(default)]
    optional: bool,
    /// Judge only its last occurrence.
    #[serde(default)]
    last: bool,
    /// Judge the arguments of calls that never ran too, such as denied ones.
    #[serde(default)]
    every_call: bool,
}

impl TryFrom<ValuesTable> for Values {
    type Error = &'static str;

    fn try_from(written: ValuesTable) -> Result<Self, Self::Error> {
        let against = |relation, other: Option<Source>| other.map(|other| Test::Against(relation, Box::new(other)));
        let tests = [
            against(Relation::Equals, written.equals),
            written.is.map(|constant| Test::Is(Value::literal(&constant))),
            written.sha256.map(|Pin(digest)| Test::Sha256(digest)),
            written.canonical_sha256.map(|Pin(digest)| Test::CanonicalSha256(digest)),
            against(Relation::Sha256Of, written.sha256_of),
            against(Relation::CanonicalSha256Of, written.canonical_sha256_of),
            written.schema.map(Test::Schema),
            written.shown.then_some(Test::Shown),
            written.shown_before.map(Test::ShownBefore),
            against(Relation::OccursOnceIn, written.occurs_once_in),
        ];
        let ValuesTable { name, value, optional, last, every_call, .. } = written;
        let rule = Self { name, value, tests: tests.into_iter().flatten().collect(), optional, last, every_call };
        if rule.tests.is_empty() {
            Err(
                "this rule says nothing of its value\nadd equals, is, schema, shown, sha256, sha256_of or occurs_once_in",
            )
        } else if rule.sources().any(|source| matches!(source, Source::Probe { .. })) {
            Err("a probe belongs to no call or branch\nname it in a [[state]] or [[recompute]] rule")
        } else if matches!(rule.value, Source::Local { .. }) {
            Err("`value` must come from the session\nname the file in `equals` or `occurs_once_in`")
        } else {
            Ok(rule)
        }
    }
}

impl Values {
    pub(super) fn sources(&self) -> impl Iterator<Item = &Source> {
        let others =
            self.tests.iter().filter_map(|test| if let Test::Against(_, other) = test { Some(&**other) } else { None });
        std::iter::once(&self.value).chain(others)
    }

    pub(super) fn others_mut(&mut self) -> impl Iterator<Item = &mut Source> {
        self.tests
            .iter_mut()
            .filter_map(|test| if let Test::Against(_, other) = test { Some(&mut **other) } else { None })
    }

    pub fn patterns(&self) -> impl Iterator<Item = &ToolPattern> {
        self.sources().filter_map(Source::tool).chain(self.shown_before())
    }

    pub fn names_a_tool(&self) -> bool {
        self.sources().any(|source| source.tool().is_some())
    }

    /// The tools whose calls must wait until the value has been shown.
    pub fn shown_before(&self) -> &[ToolPattern] {
        let tools =
            self.tests.iter().find_map(|test| if let Test::ShownBefore(tools) = test { Some(&**tools) } else { None });
        tools.unwrap_or_default()
    }
}
