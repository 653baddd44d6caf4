//! Carrying the values that a server makes up into later calls, and noticing those that nobody declared.

use foldhash::{HashMap, HashSet};

use super::plan::Planned;
use crate::compare::ids::{self, Renaming};
use crate::compare::leaves::{self, Leaf};
use crate::compare::stale::{Stale, words_in};
use crate::error::{Error, Result};
use crate::json::{Doc, Kind};
use crate::policy::compare::Generated;
use crate::trail::ToolName;

/// Words in a tool's name that do not say what it works on.
const VERBS: [&str; 16] = [
    "add", "cancel", "close", "create", "delete", "edit", "get", "insert", "list", "make", "new", "open", "read",
    "remove", "set", "update",
];

/// What this server has given in place of what the source's server gave.
pub(super) struct GeneratedValues<'p> {
    rules: &'p [Generated],
    distinctive: Renaming,
    /// By the source's value.
    short: HashMap<String, Vec<ShortValue<'p>>>,
    /// The values that look made up, which the source got and the replay did not.
    missed: HashMap<String, Stale>,
    /// The distinctive ones among them, for finding them inside a text.
    missed_words: Renaming,
    /// Distinctive values that this server has given, or that the agent used before it was given them.
    known: HashSet<String>,
}

struct ShortValue<'p> {
    rule: &'p Generated,
    made_by: &'p ToolName,
    value: String,
}

/// A call's arguments as they go to this server.
pub(super) struct Carried {
    pub arguments: String,
    /// The first value in them that this server never gave.
    pub stale: Option<Stale>,
}

impl<'p> GeneratedValues<'p> {
    pub fn new(rules: &'p [Generated]) -> Self {
        let (distinctive, short, missed, missed_words, known) = Default::default();
        Self { rules, distinctive, short, missed, missed_words, known }
    }

    pub fn carry(&self, call: &Planned) -> Result<Carried> {
        let (mut stale, mut ambiguous) = (None, None);
        let arguments = leaves::replaced(call.sent.arguments(), |leaf| {
            let text = leaf.text();
            let made = self.short.get(&*text).map_or(&[][..], Vec::as_slice);
            let meant: Vec<_> = made.iter().filter(|short| short.is_meant(&call.sent.tool, leaf.member)).collect();
            if let Some(last) = meant.last() {
                if meant.iter().any(|other| other.made_by != last.made_by && other.value != last.value) {
                    ambiguous = Some(leaf.pointer.to_owned());
                }
                return Some(last.value.clone());
            }
            stale = stale.take().or_else(|| Some(Stale { arg: leaf.pointer.to_owned(), ..self.stale_in(leaf, made)? }));
            self.distinctive.in_leaf(leaf.value)
        });
        match ambiguous {
            Some(place) => Err(Error::new(format_args!("two tools generated the value at {place} in its arguments"))
                .hint("say with `members` in each generated rule which arguments take its values")),
            None => Ok(Carried { arguments, stale }),
        }
    }

    /// `made` has the declared values that the leaf equals, none of which is taken to be meant here.
    fn stale_in(&self, leaf: &Leaf<'_, '_>, made: &[ShortValue<'_>]) -> Option<Stale> {
        let text = leaf.text();
        if let Some((_, word, _)) =
            self.missed_words.found_in(&text).into_iter().find(|(_, word, _)| self.missed.contains_key(*word))
        {
            return self.missed.get(word).cloned();
        }
        let member = Some(leaf.member.to_owned());
        let unplaced = made.iter().find(|short| short.rule.members.is_none() && short.value != text);
        if let Some(short) = unplaced.filter(|_| ids::names_an_id(leaf.member)) {
            let (at, matching) = short.rule.place();
            return Some(Stale {
                value: text.into_owned(),
                tool: short.made_by.to_string(),
                at,
                matching,
                member,
                ..Stale::default()
            });
        }
        let missed = self.missed.get(&*text)?;
        let same_name = !leaf.member.is_empty() && missed.at.rsplit('/').next() == Some(leaf.member);
        (same_name || ids::names_an_id(leaf.member))
            .then(|| Stale { member: member.filter(|_| !same_name), ..missed.clone() })
    }

    /// Takes in what a call gave here: `None` for an error.
    pub fn learn(&mut self, call: &'p Planned, result: Option<&str>) {
        let tool = &call.sent.tool;
        let own =
            made_up(call.sent.arguments().raw(), call).into_iter().filter(|own| !self.missed.contains_key(&own.value));
        self.known.extend(own.map(|own| own.value).filter(|value| ids::is_distinctive(value)).collect::<Vec<_>>());
        let Some(before) = &call.result else { return };
        let mut given: HashSet<_> =
            made_up(result.unwrap_or_default(), call).into_iter().map(|given| given.value).collect();
        for rule in self.rules.iter().filter(|rule| rule.tool.matches(tool)) {
            let values =
                rule.values_in(before).into_iter().zip(result.map(|text| rule.values_in(text)).unwrap_or_default());
            for (old, new) in values.filter_map(|(old, new)| old.zip(new)) {
                given.insert(old.clone());
                if ids::is_distinctive(&old) {
                    self.distinctive.insert(old, new);
                } else {
                    self.short.entry(old).or_default().push(ShortValue { rule, made_by: tool, value: new });
                }
            }
        }
        for value in given.iter().filter(|value| ids::is_distinctive(value)) {
            self.missed.remove(value);
            self.known.insert(value.clone());
        }
        for old in made_up(before, call) {
            let is_carried = self.short.contains_key(&old.value) || self.distinctive.in_text(&old.value).is_some();
            if is_carried || given.contains(&old.value) || self.known.contains(&old.value) {
                continue;
            }
            if ids::is_distinctive(&old.value) {
                self.missed_words.insert(old.value.clone(), String::new());
            }
            self.missed.entry(old.value.clone()).or_insert(old);
        }
    }
}

impl ShortValue<'_> {
    /// Whether this member of a call to `tool` refers to such a value. For `id` from `create_order`, that is
    /// `order` and `order_id` anywhere, and `id` in a tool with `order` in its name.
    fn is_meant(&self, tool: &ToolName, member: &str) -> bool {
        if let Some(members) = &self.rule.members {
            return members.iter().any(|own| own == member);
        }
        let (words, own, things) = (ids::words(member), ids::words(&self.rule.own_member()), nouns(self.made_by));
        let is_generic = own.len() == 1 && ids::names_an_id(&own[0]);
        let same_thing = things.is_empty() || nouns(tool).iter().any(|noun| things.contains(noun));
        match words.as_slice() {
            [] => false,
            _ if words == own => !is_generic || (same_thing && tool.server == self.made_by.server),
            [thing] => things.contains(thing),
            [.., thing, _] => things.contains(thing) && ids::names_an_id(member),
        }
    }
}

fn nouns(tool: &ToolName) -> Vec<String> {
    ids::words(&tool.name).into_iter().filter(|word| !VERBS.contains(&word.as_str())).collect()
}

/// The values in a text that a server may have made up, each with its place.
///
/// | Value | Counts |
/// |---|---|
/// | All of a member whose name says that it is an id | always |
/// | A distinctive word with a digit in it, in any string or key | always |
/// | A distinctive string without spaces; a member named for what the tool works on; a number in prose | after a write |
fn made_up(text: &str, call: &Planned) -> Vec<Stale> {
    let (mut found, tool, things) = (Vec::new(), call.sent.tool.to_string(), nouns(&call.sent.tool));
    let mut take = |text: &str, at: &str, is_whole: bool, is_prose: bool| {
        let mut add = |value: &str, matching| {
            found.push(Stale {
                value: value.to_owned(),
                tool: tool.clone(),
                at: at.to_owned(),
                matching,
                ..Stale::default()
            });
        };
        if is_whole && !text.is_empty() {
            add(text, None);
        }
        for word in words_in(text).filter(|word| word.contains(|char: char| char.is_ascii_digit())) {
            if (ids::is_distinctive(word) || (is_prose && call.write)) && !(is_whole && word == text) {
                add(word, (word != text).then(|| pattern_of(word)));
            }
        }
    };
    let Ok(doc) = Doc::parse(text) else {
        take(text, "", false, true);
        return found;
    };
    leaves::each(doc.root(), |leaf| {
        let (text, is_string) = (leaf.text(), leaf.value.kind() == Kind::String);
        let is_name =
            is_string && !leaf.member.is_empty() && ids::is_distinctive(&text) && !text.contains(char::is_whitespace);
        let is_thing =
            leaf.pointer.is_empty() || matches!(ids::words(leaf.member).as_slice(), [word] if things.contains(word));
        let is_whole =
            text.len() <= LONGEST && (ids::names_an_id(leaf.member) || (call.write && (is_name || is_thing)));
        if is_string || is_whole {
            take(&text, leaf.pointer, is_whole, text.contains(' '));
        }
    });
    found.retain(|found| found.value.len() <= LONGEST);
    found
}

/// The bytes of the longest value that is taken for an id.
const LONGEST: usize = 512;

/// A regular expression for values like this one, as a start for the user's own.
fn pattern_of(word: &str) -> String {
    let piece = |piece: &str| match piece.len() {
        _ if word.bytes().all(|byte| byte.is_ascii_digit()) => "[0-9]+".to_owned(),
        length => format!("[0-9A-Za-z_]{{{length}}}"),
    };
    let pieces: Vec<_> = word.split('-').map(piece).collect();
    format!(r"\b{}\b", pieces.join("-"))
}
