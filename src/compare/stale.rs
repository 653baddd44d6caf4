//! Calls that name something which only their source's server had made. Two servers that both answer "no such
//! order" agree, and that shows nothing of what they do with an order.
//!
//! `replay` sees this, since it has the source's results, and marks the call. Where it lacked them, a call is
//! suspected if it has a value of the very shape of one that the two servers gave differently.

use foldhash::{HashMap, HashSet};

use super::leaves;
use super::run::{Run, RunCall};
use crate::bundle::Content;
use crate::json::Doc;
use crate::phrases::shortened;
use crate::trail::ToolName;

/// The shortest value whose shape says anything.
const SHAPED: usize = 8;

/// A value in a replayed call's arguments that an earlier call gave in the source, and did not give in the replay.
#[derive(Debug, Clone, Default, serde::Serialize, serde::Deserialize)]
#[serde(default)]
pub struct Stale {
    /// Never stored, so that withholding the arguments withholds it.
    #[serde(skip)]
    pub value: String,
    /// Its pointer in the arguments.
    pub arg: String,
    /// The tool that gave it.
    pub tool: String,
    /// Its pointer in that tool's result.
    pub at: String,
    /// A pattern for it, if it is only a part of the text there.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub matching: Option<String>,
    /// The argument's name, if a rule must list that to reach it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub member: Option<String>,
}

/// The rule that would carry a value forward.
pub fn rule_for(stale: &Stale) -> String {
    let quoted = |text: &str| toml::Value::from(text).to_string();
    let place = match &stale.matching {
        Some(pattern) if stale.at.is_empty() => format!("matching = {}", quoted(pattern)),
        Some(pattern) => format!("at = {}, matching = {}", quoted(&stale.at), quoted(pattern)),
        None => format!("at = {}", quoted(&stale.at)),
    };
    let members = stale.member.iter().map(|member| format!(", members = [{}]", quoted(member)));
    format!("{{ tool = {}, {place}{} }}", quoted(&stale.tool), members.collect::<String>())
}

/// Goes through the pairs of calls in order.
pub(super) struct StaleSearch<'r> {
    /// Some replay could not tell for itself.
    suspects: bool,
    /// The shapes of the values that differed so far, each with the tool that gave it.
    shapes: HashMap<String, &'r ToolName>,
    /// Every shaped value that a server gave.
    given: HashSet<String>,
}

impl<'r> StaleSearch<'r> {
    pub fn new(runs: [&Run; 2]) -> Self {
        Self { suspects: runs.iter().any(|run| run.untraced), shapes: HashMap::default(), given: HashSet::default() }
    }

    /// What is wrong with this pair, and the advice for it if there is any.
    pub fn inspect(&mut self, calls: [&'r RunCall; 2]) -> Option<(String, Option<String>)> {
        let marked = calls.iter().find_map(|call| match &call.stale {
            Content::Present(stale) => Some((
                format!("was sent with a value at {} that {} gave in the source and not in the replay", shortened(&stale.arg, 80), stale.tool),
                Some(format!(
                    "If the server makes that value up, add {} to generated in the policy's [compare] table, and replay against both servers with that --policy. If not, give them the data that the source's server had.",
                    rule_for(stale)
                )),
            )),
            Content::Withheld => Some(("may be marked as sent with a stale value, and that is withheld".to_owned(), None)),
            Content::Absent => None,
        });
        if !self.suspects {
            return marked;
        }
        let suspected = calls.iter().find_map(|call| self.suspect(&call.load_arguments()?));
        self.learn(calls);
        marked.or(suspected.map(|what| (what, None)))
    }

    fn suspect(&self, arguments: &str) -> Option<String> {
        shaped_words(arguments).into_iter().filter(|word| !self.given.contains(word)).find_map(|word| {
            let tool = self.shapes.get(&shape_of(&word))?;
            Some(format!(
                "was sent with {}, which looks like a value that {tool} makes up and which neither server gave",
                shortened(&word, 80)
            ))
        })
    }

    fn learn(&mut self, calls: [&'r RunCall; 2]) {
        let [ours, theirs] = calls.map(|call| call.success().as_deref().map(shaped_words).unwrap_or_default());
        for word in ours.symmetric_difference(&theirs) {
            self.shapes.entry(shape_of(word)).or_insert(&calls[0].tool);
        }
        self.given.extend(ours.into_iter().chain(theirs));
    }
}

/// The runs of letters, digits, dashes and underscores in a text.
pub fn words_in(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|char: char| !char.is_ascii_alphanumeric() && !"-_".contains(char));
    words.map(|word| word.trim_matches(['-', '_'])).filter(|word| !word.is_empty())
}

fn shaped_words(text: &str) -> std::collections::BTreeSet<String> {
    let mut found = std::collections::BTreeSet::new();
    let is_shaped = |word: &&str| word.len() >= SHAPED && word.contains(|char: char| char.is_ascii_digit());
    let mut take = |text: &str| found.extend(words_in(text).filter(is_shaped).map(String::from));
    match Doc::parse(text) {
        Ok(doc) => leaves::each(doc.root(), |leaf| take(&leaf.text())),
        Err(_) => take(text),
    }
    found
}

fn shape_of(word: &str) -> String {
    word.replace(|char: char| char.is_ascii_alphanumeric(), "x")
}
