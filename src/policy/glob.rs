//! Globs over names: what one matches, and whether it holds another.

use std::sync::OnceLock;

use globset::{Glob, GlobMatcher};
use wildmatch::WildMatch;

/// More alternatives than this are not spelt out.
const ALTERNATIVES: usize = 64;

/// A valid glob.
#[derive(Debug, Clone)]
pub(super) struct NameGlob {
    text: Box<str>,
    matcher: NameMatcher,
}

#[derive(Debug, Clone)]
enum NameMatcher {
    /// Its only wildcards are single stars.
    Stars(WildMatch),
    /// Compiling one takes 7 KB, so a policy's many are compiled only where their plain pieces do not decide.
    Compiled(OnceLock<Option<Box<GlobMatcher>>>),
}

impl NameGlob {
    pub fn new(text: &str) -> Result<Self, globset::Error> {
        Glob::new(text)?;
        let matcher = match text.contains(['?', '[', '{', '\\']) || text.contains("**") {
            true => NameMatcher::Compiled(OnceLock::new()),
            false => NameMatcher::Stars(WildMatch::new(text)),
        };
        Ok(Self { text: text.into(), matcher })
    }

    pub fn matches(&self, name: &str) -> bool {
        match &self.matcher {
            NameMatcher::Stars(stars) => stars.matches(name),
            NameMatcher::Compiled(compiled) => {
                let compile = || Glob::new(&self.text).ok().map(|glob| Box::new(glob.compile_matcher()));
                self.plain_pieces().all(|piece| name.contains(piece))
                    && compiled.get_or_init(compile).as_ref().is_some_and(|glob| glob.is_match(name))
            }
        }
    }

    /// Text that every match contains: what stands between wildcards, before and after all groups and classes.
    fn plain_pieces(&self) -> impl Iterator<Item = &str> {
        let start = self.text.split(['[', '{', '\\']).next().unwrap_or_default();
        let end = self.text[start.len()..].rsplit([']', '}', '\\']).next().unwrap_or_default();
        // `**/` may match nothing, slash and all.
        [start, end].into_iter().flat_map(|plain| plain.split(['*', '?', '/']))
    }

    /// Whether it matches every name that `inner` does. The answer errs towards no: patterns that are not shown to
    /// nest are settled by the stricter list.
    pub fn holds(&self, inner: &Self) -> bool {
        holds(&self.text, &inner.text)
    }
}

#[derive(Clone, PartialEq, Eq)]
enum GlobToken {
    Literal(char),
    /// `?`.
    Any,
    /// What stands between `[` and `]`.
    Class(String),
    Star,
}

fn holds(outer: &str, inner: &str) -> bool {
    let (Some(outers), Some(inners)) = (alternatives(outer), alternatives(inner)) else { return outer == inner };
    inners.iter().all(|inner| outers.iter().any(|outer| tokens_hold(outer, inner)))
}

/// A valid glob as one list of tokens for each way to choose from its `{a,b}` groups. `None` if they nest, or are many.
fn alternatives(glob: &str) -> Option<Vec<Vec<GlobToken>>> {
    let (mut whole, mut group) = (vec![Vec::new()], None::<Vec<Vec<GlobToken>>>);
    let mut chars = glob.chars();
    while let Some(char) = chars.next() {
        let token = match char {
            '{' if group.is_some() => return None,
            '{' => {
                group = Some(vec![Vec::new()]);
                continue;
            }
            ',' if group.is_some() => {
                group.as_mut()?.push(Vec::new());
                continue;
            }
            '}' => {
                let choices = group.take().filter(|choices| choices.len() * whole.len() <= ALTERNATIVES)?;
                // `globset` passes over an empty choice.
                if choices.iter().any(Vec::is_empty) {
                    return None;
                }
                whole =
                    whole.iter().flat_map(|start| choices.iter().map(move |end| [&start[..], end].concat())).collect();
                continue;
            }
            '*' => GlobToken::Star,
            '?' => GlobToken::Any,
            '\\' => GlobToken::Literal(chars.next()?),
            '[' => GlobToken::Class(class(&mut chars)?),
            _ => GlobToken::Literal(char),
        };
        match &mut group {
            Some(choices) => choices.last_mut()?.push(token),
            None => whole.iter_mut().for_each(|tokens| tokens.push(token.clone())),
        }
    }
    Some(whole)
}

/// Reads up to the `]` that ends a class. One that stands first is a member.
fn class(chars: &mut std::str::Chars<'_>) -> Option<String> {
    let mut members = String::new();
    loop {
        match chars.next()? {
            ']' if !matches!(members.as_str(), "" | "!" | "^") => return Some(members),
            char => members.push(char),
        }
    }
}

fn tokens_hold(outer: &[GlobToken], inner: &[GlobToken]) -> bool {
    // `held[n]`: the outer tokens so far hold the first `n` inner ones.
    let mut held = vec![false; inner.len() + 1];
    held[0] = true;
    for token in outer {
        if *token == GlobToken::Star {
            (1..held.len()).for_each(|end| held[end] |= held[end - 1]);
        } else {
            (1..held.len()).rev().for_each(|end| held[end] = held[end - 1] && token_holds(token, &inner[end - 1]));
            held[0] = false;
        }
    }
    held[inner.len()]
}

fn token_holds(outer: &GlobToken, inner: &GlobToken) -> bool {
    match (outer, inner) {
        (GlobToken::Any, GlobToken::Literal(char)) => char.is_ascii(),
        (GlobToken::Any, GlobToken::Class(_)) => true,
        (GlobToken::Class(members), GlobToken::Literal(char)) => {
            Glob::new(&format!("[{members}]")).is_ok_and(|class| class.compile_matcher().is_match(char.to_string()))
        }
        _ => outer == inner,
    }
}

#[cfg(test)]
mod tests {
    use super::{NameGlob, holds};

    /// Every text of up to `length` of these pieces.
    fn texts(pieces: &[&str], length: usize) -> Vec<String> {
        let mut texts = vec![String::new()];
        let mut longest = 0..1;
        for _ in 0..length {
            let longer = texts[longest].iter().flat_map(|text| pieces.iter().map(move |end| format!("{text}{end}")));
            let (start, longer) = (texts.len(), longer.collect::<Vec<_>>());
            texts.extend(longer);
            longest = start..texts.len();
        }
        texts
    }

    #[test]
    fn the_shortcuts_agree_with_the_compiled_glob() {
        let names = texts(&["a", "é", "/", "*"], 3);
        for text in texts(&["a", "é", "*", "?", "/", "[a*]", "{a,é/}", "\\*", "**/"], 3) {
            let (glob, compiled) =
                (NameGlob::new(&text).unwrap(), globset::Glob::new(&text).unwrap().compile_matcher());
            for name in &names {
                assert_eq!(glob.matches(name), compiled.is_match(name), "{text} on {name}");
            }
        }
    }

    /// Against every name of up to five letters, for every pair of these globs.
    #[test]
    fn it_agrees_with_matching() {
        let globs = [
            "*", "a*", "*a", "a*b", "ab*", "a?", "a?*", "?b*", "[ab]*", "[!a]*", "{a,b}*", "{ab,ba}*", "*b*", "a{a,b}",
            "a[b]",
        ];
        let names = texts(&["a", "b", "c"], 5);
        let matched = globs.map(|glob| {
            let matcher = globset::Glob::new(glob).unwrap().compile_matcher();
            names.iter().map(|name| matcher.is_match(name)).collect::<Vec<_>>()
        });
        let mut missed = Vec::new();
        for (outer, by_outer) in globs.iter().zip(&matched) {
            for (inner, by_inner) in globs.iter().zip(&matched) {
                let truth = by_inner.iter().zip(by_outer).all(|(inner, outer)| !inner || *outer);
                assert!(truth || !holds(outer, inner), "{outer} does not hold {inner}");
                missed.extend((truth && !holds(outer, inner)).then_some((*outer, *inner)));
            }
        }
        // Only a class within something other than itself, `?` or `*` is left undecided.
        assert!(
            missed.iter().all(|(outer, inner)| inner.contains('[') || (*outer, *inner) == ("a?*", "a*b")),
            "{missed:?}"
        );
    }
}
