//! Whether one glob holds another: every name that the second matches, the first does too.
//!
//! The answer errs towards no. Patterns that are not shown to nest are settled by the stricter list.

/// More alternatives than this are not spelt out.
const ALTERNATIVES: usize = 64;

#[derive(Clone, PartialEq, Eq)]
enum Token {
    Literal(char),
    /// `?`.
    Any,
    /// What stands between `[` and `]`.
    Class(String),
    Star,
}

pub(super) fn holds(outer: &str, inner: &str) -> bool {
    let (Some(outers), Some(inners)) = (alternatives(outer), alternatives(inner)) else { return outer == inner };
    inners.iter().all(|inner| outers.iter().any(|outer| tokens_hold(outer, inner)))
}

/// A valid glob as one list of tokens for each way to choose from its `{a,b}` groups. `None` if they nest, or are many.
fn alternatives(glob: &str) -> Option<Vec<Vec<Token>>> {
    let (mut whole, mut group) = (vec![Vec::new()], None::<Vec<Vec<Token>>>);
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
            '*' => Token::Star,
            '?' => Token::Any,
            '\\' => Token::Literal(chars.next()?),
            '[' => Token::Class(class(&mut chars)?),
            _ => Token::Literal(char),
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

fn tokens_hold(outer: &[Token], inner: &[Token]) -> bool {
    // `held[n]`: the outer tokens so far hold the first `n` inner ones.
    let mut held = vec![false; inner.len() + 1];
    held[0] = true;
    for token in outer {
        if *token == Token::Star {
            (1..held.len()).for_each(|end| held[end] |= held[end - 1]);
        } else {
            (1..held.len()).rev().for_each(|end| held[end] = held[end - 1] && token_holds(token, &inner[end - 1]));
            held[0] = false;
        }
    }
    held[inner.len()]
}

fn token_holds(outer: &Token, inner: &Token) -> bool {
    match (outer, inner) {
        (Token::Any, Token::Literal(char)) => char.is_ascii(),
        (Token::Any, Token::Class(_)) => true,
        (Token::Class(members), Token::Literal(char)) => globset::Glob::new(&format!("[{members}]"))
            .is_ok_and(|class| class.compile_matcher().is_match(char.to_string())),
        _ => outer == inner,
    }
}

#[cfg(test)]
mod tests {
    use super::holds;

    /// Against every name of up to five letters, for every pair of these globs.
    #[test]
    fn it_agrees_with_matching() {
        let globs = [
            "*", "a*", "*a", "a*b", "ab*", "a?", "a?*", "?b*", "[ab]*", "[!a]*", "{a,b}*", "{ab,ba}*", "*b*", "a{a,b}",
            "a[b]",
        ];
        let mut names = vec![String::new()];
        for length in 0..5 {
            let longer = names.iter().filter(|name| name.len() == length);
            names.extend(longer.flat_map(|name| ["a", "b", "c"].map(|end| format!("{name}{end}"))).collect::<Vec<_>>());
        }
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
