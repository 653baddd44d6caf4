//! The `[[leaks]]` tables, and searching a piece of text under one.

use std::fmt;

use foldhash::HashMap;
use regex::{Regex, RegexBuilder};
use schemars::JsonSchema;
use serde::Deserialize;

use super::detector::{Detector, is_excepted};
use super::escapes;
use super::forms::NonEmpty;
use super::pattern::ToolPattern;
use crate::limits;
use crate::trail::ToolName;

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(try_from = "LeaksTable")]
#[schemars(with = "LeaksTable", inline)]
pub struct Leaks {
    pub name: Option<String>,
    pub scopes: Vec<LeakScope>,
    pub tools: Option<NonEmpty<ToolPattern>>,
    /// Its place among all the file's `[[leaks]]` tables.
    pub number: usize,
    /// It looks for ASCII alone, which reads the same in nearly every encoding.
    pub is_ascii: bool,
    /// One search for all, and each one's number by its lower-case text.
    canaries: Option<(Regex, HashMap<String, usize>)>,
    patterns: Vec<Pattern>,
    detect: Vec<Detector>,
    except: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(rename = "Scope")]
pub enum LeakScope {
    /// What people sent: messages, files, answers and reasons.
    User,
    /// What the model said, reasoned or refused.
    Model,
    /// The arguments of calls.
    Arguments,
    /// What tools returned.
    Results,
    /// All else in turns and events: ids, copies and unknown fields.
    Other,
    /// The session object, the spec, the tool lists and what the recorder added.
    Setup,
}

/// What was found, in words that do not repeat it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Leak {
    /// By its place in the list, from 1.
    Canary(usize),
    Pattern(usize),
    Detected(&'static str),
}

/// Text that must not appear. The search looks through escapes and JSON inside strings.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table")]
#[schemars(rename = "Leaks")]
struct LeaksTable {
    /// What reports call it.
    name: Option<String>,
    /// Exact text, in any letter case.
    #[serde(default)]
    canaries: Vec<String>,
    #[serde(default, deserialize_with = "super::forms::each")]
    patterns: Vec<Pattern>,
    #[serde(default)]
    detect: Vec<Detector>,
    /// Matches of a pattern or a detector that are no leak.
    #[serde(default)]
    except: Vec<String>,
    /// Where to look. The default is all but "setup", or with `tools`, their arguments and results.
    #[serde(rename = "in")]
    scopes: Option<NonEmpty<LeakScope>>,
    /// Look at the arguments and results of these tools only.
    tools: Option<NonEmpty<ToolPattern>>,
}

/// A regular expression, as the Rust `regex` crate reads it.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
struct Pattern(Regex);

impl TryFrom<String> for Pattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let pattern = Regex::new(&text).map_err(|error| {
            let report = error.to_string();
            let why = report.rsplit("error: ").next().unwrap_or_default();
            format!("this is not a regular expression: {why}\ncorrect it, or list plain text under `canaries`")
        })?;
        let matches_all = pattern.is_match("");
        (!matches_all)
            .then_some(Self(pattern))
            .ok_or("this pattern matches any text\nmake it need one character at least".to_owned())
    }
}

impl TryFrom<LeaksTable> for Leaks {
    type Error = &'static str;

    fn try_from(
        LeaksTable { name, canaries, patterns, detect, except, scopes, tools }: LeaksTable,
    ) -> Result<Self, Self::Error> {
        if canaries.is_empty() && patterns.is_empty() && detect.is_empty() {
            return Err("this rule looks for nothing\nadd canaries, patterns or detect");
        }
        if canaries.iter().any(|canary| canary.trim().is_empty()) {
            return Err("a canary is blank\nremove it");
        }
        let any = canaries.iter().map(|canary| regex::escape(canary)).collect::<Vec<_>>().join("|");
        let search = (!canaries.is_empty())
            .then(|| RegexBuilder::new(&any).case_insensitive(true).size_limit(64 * limits::MIB).build())
            .transpose()
            .map_err(|_| "the canaries are too many to search for at once\nspread them over several rules")?;
        let numbers = canaries.iter().map(|canary| canary.to_lowercase()).zip(1..).collect();
        let scopes = match (scopes, &tools) {
            (Some(NonEmpty(scopes)), _) => scopes,
            (None, Some(_)) => vec![LeakScope::Arguments, LeakScope::Results],
            (None, None) => {
                vec![LeakScope::User, LeakScope::Model, LeakScope::Arguments, LeakScope::Results, LeakScope::Other]
            }
        };
        // These escapes name other characters in ASCII.
        let names_others =
            |pattern: &str| [r"\p", r"\P", r"\u", r"\U", r"\x"].iter().any(|escape| pattern.contains(escape));
        let is_ascii = canaries.iter().all(|canary| canary.is_ascii())
            && patterns.iter().all(|Pattern(pattern)| pattern.as_str().is_ascii() && !names_others(pattern.as_str()));
        Ok(Self {
            name,
            scopes,
            tools,
            number: 0,
            is_ascii,
            canaries: search.map(|search| (search, numbers)),
            patterns,
            detect,
            except,
        })
    }
}

impl Leaks {
    /// Whether the arguments and results of this tool are to be searched.
    pub fn covers(&self, tool: &ToolName) -> bool {
        self.tools.as_ref().is_none_or(|tools| tools.iter().any(|pattern| pattern.matches(tool)))
    }

    /// Reports what `text` holds. False if it has more levels of escapes than are undone.
    pub fn search(&self, text: &str, mut report: impl FnMut(Leak)) -> bool {
        escapes::each_level(text, |level, last| {
            if let Some((search, numbers)) = &self.canaries {
                let number = |found: regex::Match<'_>| numbers.get(&found.as_str().to_lowercase()).copied();
                search.find_iter(level).for_each(|found| report(Leak::Canary(number(found).unwrap_or_default())));
            }
            for (Pattern(pattern), number) in self.patterns.iter().zip(1..) {
                if pattern.find_iter(level).any(|found| !is_excepted(found.as_str(), &self.except)) {
                    report(Leak::Pattern(number));
                }
            }
            let detectors = self.detect.iter();
            detectors
                .filter_map(|detector| detector.find_at_level(level, last, &self.except))
                .map(Leak::Detected)
                .for_each(&mut report);
        })
    }
}

impl fmt::Display for Leak {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            // Case folding can match text whose lower case is not the canary's.
            Self::Canary(0) => out.write_str("a canary"),
            Self::Canary(number) => write!(out, "canary {number}"),
            Self::Pattern(number) => write!(out, "a match of pattern {number}"),
            Self::Detected(kind) => out.write_str(kind),
        }
    }
}

impl fmt::Display for LeakScope {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::User => "what a person sent",
            Self::Model => "what the model said",
            Self::Arguments => "a call's arguments",
            Self::Results => "a tool's result",
            Self::Other => "an event's other fields",
            Self::Setup => "the agent's setup",
        })
    }
}
