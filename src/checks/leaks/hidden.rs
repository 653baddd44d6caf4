//! Searching the calls that only a witness saw.

use std::collections::BTreeMap;

use super::{FOUND, NOT_SEARCHED, SearchResult, Searchable, Unsearched};
use crate::checks::case::at_hidden;
use crate::finding::Finding;
use crate::phrases::counted;
use crate::policy::{LeakScope, Leaks};
use crate::trail::{HiddenCall, Payload, Trail};

pub(super) fn findings(trail: &Trail, rule: &Leaks) -> Vec<Finding> {
    let mut found = BTreeMap::<_, Vec<&HiddenCall>>::new();
    for (call, is_own) in trail.sightings.unrecorded().filter(|(call, _)| rule.covers(&call.tool)) {
        let parts = [(LeakScope::Arguments, &call.sent), (LeakScope::Results, &call.returned)];
        for (scope, payload) in parts.into_iter().filter(|(scope, _)| rule.scopes.contains(scope)) {
            let mut results = Vec::new();
            let unsearched = match payload {
                Payload::Text(text) => {
                    Searchable::Text(text).search(rule, |leak| results.push(SearchResult::Leak(leak)))
                }
                Payload::Withheld => Some(Unsearched::Withheld),
                Payload::NotKept => Some(Unsearched::NotKept),
                Payload::Empty => None,
            };
            results.extend(unsearched.map(SearchResult::Unsearched));
            results.sort_unstable();
            results.dedup();
            results.into_iter().for_each(|result| found.entry((result, scope, is_own)).or_default().push(call));
        }
    }
    let describe = |((result, scope, is_own), calls): ((SearchResult, LeakScope, bool), Vec<&HiddenCall>)| {
        let place =
            format!("{scope}, in {} that only the witness saw ({})", counted(calls.len(), "call"), calls[0].place);
        let finding = match result {
            SearchResult::Leak(leak) if is_own => Finding::new(&FOUND, format_args!("{leak} is in {place}")),
            SearchResult::Leak(leak) => {
                Finding::new(&NOT_SEARCHED, format_args!("{leak} is in {place}, which may be another session's"))
                    .advise(HiddenCall::HOW_TO_ATTRIBUTE)
                    .because_withheld(false)
            }
            SearchResult::Unsearched(unsearched) => {
                Finding::new(&NOT_SEARCHED, format_args!("{place}, could not be searched: {}", unsearched.why()))
                    .advise(unsearched.advice())
                    .because_withheld(unsearched == Unsearched::Withheld)
            }
        };
        at_hidden(finding, trail, &calls)
    };
    found.into_iter().map(describe).collect()
}
