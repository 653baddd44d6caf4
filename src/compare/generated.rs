//! The values that the policy declares as generated: each of the candidate's stands for one of the baseline's.

use std::collections::VecDeque;

use foldhash::{HashMap, HashSet};

use super::ids::{self, Renaming};
use super::leaves;
use super::pairing::{self, LOOKAHEAD};
use super::run::{Run, RunCall};
use crate::json::{self, Doc, Json};
use crate::policy::compare::Generated;

#[derive(Default)]
pub(super) struct Counterparts {
    distinctive: Renaming,
    /// The candidate's short values, each with the baseline's. Two counters can give the same number.
    short: HashMap<String, Vec<String>>,
    /// The members that hold short values, besides those whose name says so.
    members: HashSet<String>,
    /// How many pairs differ.
    pub count: usize,
}

impl Counterparts {
    pub fn of(runs: [&Run; 2], rules: &[Generated]) -> Self {
        let mut found = Self { members: rules.iter().flat_map(Generated::members).collect(), ..Self::default() };
        let generates = |call: &&RunCall| rules.iter().any(|rule| rule.tool.matches(&call.tool));
        let mut waiting = HashMap::<_, VecDeque<_>>::default();
        runs[1].calls.iter().filter(generates).for_each(|call| waiting.entry(&call.tool).or_default().push_back(call));
        let same_work = !pairing::may_lack(runs, 0) && !pairing::may_lack(runs, 1);
        let (mut taken, mut pairs) = (HashSet::default(), Vec::new());
        for call in runs[0].calls.iter().filter(generates) {
            let Some(waiting) = waiting.get_mut(&call.tool) else { continue };
            let alike = waiting.iter().take(LOOKAHEAD).position(|other| found.ask_the_same(call, other));
            let Some(other) = alike.or(same_work.then_some(0)).and_then(|place| waiting.remove(place)) else {
                continue;
            };
            for (index, rule) in rules.iter().enumerate().filter(|(_, rule)| rule.tool.matches(&call.tool)) {
                let [ours, theirs] =
                    [call, other].map(|call| call.success().map(|text| rule.values_in(&text)).unwrap_or_default());
                for (ours, theirs) in ours.into_iter().zip(theirs).filter_map(|(ours, theirs)| ours.zip(theirs)) {
                    // A server that gives one id twice, where the other gave two, does not agree with it.
                    let distinctive = ids::is_distinctive(&ours) && ids::is_distinctive(&theirs);
                    let counter = (!distinctive).then_some((index, &call.tool));
                    let names = [(0, counter, ours.clone()), (1, counter, theirs.clone())];
                    if names.iter().any(|name| taken.contains(name)) {
                        continue;
                    }
                    taken.extend(names);
                    if ours == theirs {
                        continue;
                    }
                    found.count += 1;
                    if distinctive {
                        found.distinctive.insert(theirs.clone(), ours.clone());
                        pairs.push([ours, theirs]);
                    } else {
                        found.short.entry(theirs).or_default().push(ours);
                    }
                }
            }
        }
        found.set_apart(pairs);
        found
    }

    /// Where the candidate holds one of the baseline's values, it means something else by it. Giving that a name
    /// which the renaming has freed keeps the two from passing for one.
    fn set_apart(&mut self, pairs: Vec<[String; 2]>) {
        let ours: HashSet<_> = pairs.iter().map(|[ours, _]| ours).collect();
        let freed = pairs.iter().map(|[_, theirs]| theirs).filter(|theirs| !ours.contains(theirs));
        let clashing: Vec<_> =
            pairs.iter().map(|[ours, _]| ours).filter(|ours| self.distinctive.get(ours).is_none()).collect();
        for (clashing, freed) in clashing.into_iter().zip(freed) {
            self.distinctive.insert(clashing.clone(), freed.clone());
        }
    }

    fn ask_the_same(&self, ours: &RunCall, theirs: &RunCall) -> bool {
        let (Some(ours), Some(theirs)) = (ours.load_arguments(), theirs.load_arguments()) else { return true };
        let [Ok(ours), Ok(theirs)] = [ours.to_string(), self.translate(&theirs, Some(&ours))].map(Doc::parse) else {
            return false;
        };
        json::differences(ours.root(), theirs.root()).is_empty()
    }

    pub fn has_short(&self) -> bool {
        !self.short.is_empty()
    }

    /// A text of the candidate's, in the baseline's names. A short value is renamed only where `ours`, the
    /// baseline's text, has its counterpart in that very place.
    pub fn translate(&self, theirs: &str, ours: Option<&str>) -> String {
        let renamed = self.distinctive.apply(theirs);
        let Some([Ok(ours), Ok(theirs)]) =
            ours.filter(|_| self.has_short()).map(|ours| [ours, &renamed].map(Doc::parse))
        else {
            return renamed;
        };
        let mut edits = Vec::new();
        self.align(ours.root(), theirs.root(), true, &mut edits);
        if edits.is_empty() { renamed.clone() } else { leaves::spliced(theirs.root(), edits) }
    }

    fn align<'t>(&self, ours: Json<'_>, theirs: Json<'t>, holds_id: bool, edits: &mut Vec<(Json<'t>, String)>) {
        let text = |value: Json<'_>| value.as_str().map_or_else(|| value.raw().to_owned(), String::from);
        let counterparts = |value: Json<'_>| self.short.get(&text(value)).map_or(&[][..], Vec::as_slice);
        if holds_id && ours.kind() == theirs.kind() && counterparts(theirs).contains(&text(ours)) {
            return edits.push((theirs, ours.raw().to_owned()));
        }
        ours.items().zip(theirs.items()).for_each(|(ours, theirs)| self.align(ours, theirs, holds_id, edits));
        let members: HashMap<_, _> = ours.pairs().map(|(key, value)| (text(key), (key, value))).collect();
        let same_keys = theirs.pairs().all(|(key, _)| members.contains_key(&text(key)));
        for (key, value) in theirs.pairs() {
            let renamed = counterparts(key).iter().filter(|_| !same_keys).find_map(|name| members.get(name));
            edits.extend(renamed.map(|(own_key, _)| (key, own_key.raw().to_owned())));
            let name = text(key);
            if let Some((_, own)) = renamed.or(members.get(&name)) {
                self.align(*own, value, ids::names_an_id(&name) || self.members.contains(&name), edits);
            }
        }
    }
}
