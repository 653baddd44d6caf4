//! The options that a page's command needs, to reach the same verdict again.

use std::path::PathBuf;

use super::terms::TermsArgs;
use crate::report::Selection;
use crate::show::html::{Invocation, Word};
use crate::verify::Terms;

/// `option` before each of these files.
pub fn files<'p>(option: &str, paths: impl IntoIterator<Item = &'p PathBuf>) -> Vec<Word> {
    paths.into_iter().flat_map(|path| [option.into(), Word::File(path.clone())]).collect()
}

pub fn terms(args: &TermsArgs, terms: &Terms) -> Vec<Word> {
    // Every field is named, so that a new option cannot be forgotten here.
    let TermsArgs { trust, policy, accepted, decisions, witness, allow_unsigned, live: _, server: _ } = args;
    let mut words = files("--trust", trust);
    words.extend(files("--policy", policy));
    words.extend(files("--witness", witness));
    words.extend(files("--accepted", accepted));
    words.extend(files("--decisions", decisions));
    words.extend(files("--previous", &terms.previous));
    words.extend(allow_unsigned.then(|| "--allow-unsigned".into()));
    // The address is without its credentials.
    words.extend(terms.live.iter().flat_map(|server| ["--live", "--server", server.address()]).map(Word::from));
    words
}

pub fn selection(selection: &Selection) -> Vec<Word> {
    let agents = selection.agents.iter().map(|agent| format!("--agent={agent}"));
    let times = [("--since", selection.since), ("--until", selection.until)].into_iter();
    agents.chain(times.filter_map(|(option, time)| Some(format!("{option}={}", time?)))).map(Word::Text).collect()
}

pub fn invocation(command: &str, rest: impl IntoIterator<Item = Vec<Word>>) -> Invocation {
    let words: Vec<_> = ["proofmark".into(), command.into()].into_iter().chain(rest.into_iter().flatten()).collect();
    Invocation::new(&words, &std::env::current_dir().unwrap_or_default())
}
