//! Finding each call's counterpart by what it asked for, never by its position alone.

use std::collections::VecDeque;

use foldhash::HashMap;

use super::fields::FieldComparer;
use super::run::{Run, RunCall};
use crate::json::Digest;
use crate::policy::compare::{ComparedValue, Facet};

/// How far a call's counterpart is looked for, once ignored arguments keep the two from being equal.
/// Only calls that ran at the same time change places.
pub(super) const LOOKAHEAD: usize = 32;

/// A call's place in each run; one of them at least.
pub(super) type Pair = [Option<usize>; 2];

/// Every call of both runs: the baseline's in order, and then those that only the candidate has.
pub(super) fn pair(runs: [&Run; 2], differ: &FieldComparer<'_>) -> Vec<Pair> {
    let [baseline, candidate] = runs.map(|run| &run.calls);
    let mut equal = HashMap::<_, VecDeque<_>>::default();
    // Where a counter stands at another number, equal arguments are no sign of the same call.
    if differ.counterparts().is_none_or(|counterparts| !counterparts.has_short()) {
        for (index, call) in candidate.iter().enumerate() {
            let Some(arguments) = call.load_arguments() else { continue };
            let translated = differ.counterparts().map(|counterparts| counterparts.translate(&arguments, None));
            let digest = Digest::of(translated.as_deref().unwrap_or(&arguments));
            equal.entry((&call.tool, digest)).or_default().push_back(index);
        }
    }
    let mut partners: Vec<_> = (baseline.iter())
        .map(|call| equal.get_mut(&(&call.tool, Digest::of(&*call.load_arguments()?)))?.pop_front())
        .collect();

    let mut same_tool = HashMap::<_, VecDeque<_>>::default();
    unpaired(&partners, candidate.len())
        .for_each(|index| same_tool.entry(&candidate[index].tool).or_default().push_back(index));
    for (call, partner) in baseline.iter().zip(&mut partners).filter(|(_, partner)| partner.is_none()) {
        let Some(waiting) = same_tool.get_mut(&call.tool) else { continue };
        let alike = waiting.iter().take(LOOKAHEAD).position(|&index| ask_the_same(call, &candidate[index], differ));
        // Where a run lacks some calls, another call to the same tool is no sign that this one changed.
        let same_work = !may_lack(runs, 0) && !may_lack(runs, 1);
        *partner = alike.or(same_work.then_some(0)).and_then(|place| waiting.remove(place));
    }
    let extra = unpaired(&partners, candidate.len()).map(|index| [None, Some(index)]);
    partners.iter().enumerate().map(|(index, partner)| [Some(index), *partner]).chain(extra).collect()
}

/// Whether one run may lack a call of the other's through no doing of any agent or server.
pub(super) fn may_lack(runs: [&Run; 2], side: usize) -> bool {
    runs[side].partial || (runs[1 - side].combined && !runs[side].is_replay)
}

/// For each run, the place of its first write that the other [`may_lack`] and does. From there on,
/// the two servers have been asked different things.
pub(super) fn divergence(runs: [&Run; 2], pairs: &[Pair]) -> [usize; 2] {
    [0, 1].map(|side| {
        let excused = |pair: &&Pair| pair[1 - side].is_none() && may_lack(runs, 1 - side) && is_write(runs, **pair);
        pairs.iter().filter(excused).filter_map(|pair| pair[side]).min().unwrap_or(usize::MAX)
    })
}

/// For each run and each number of its calls, how many of those calls are writes that both runs have.
/// A call is a write if either run takes it for one.
pub(super) fn shared_writes(runs: [&Run; 2], pairs: &[Pair]) -> [Vec<usize>; 2] {
    let shared = || pairs.iter().filter(|pair| pair.iter().all(Option::is_some) && is_write(runs, **pair));
    [0, 1].map(|side| {
        let mut counts = vec![0; runs[side].calls.len() + 1];
        shared().filter_map(|pair| pair[side]).for_each(|index| counts[index + 1] = 1);
        (1..counts.len()).for_each(|index| counts[index] += counts[index - 1]);
        counts
    })
}

pub(super) fn calls(runs: [&Run; 2], pair: Pair) -> [Option<&RunCall>; 2] {
    [0, 1].map(|side| pair[side].map(|index| &runs[side].calls[index]))
}

pub(super) fn is_write(runs: [&Run; 2], pair: Pair) -> bool {
    calls(runs, pair).into_iter().flatten().any(|call| call.write)
}

fn unpaired(partners: &[Option<usize>], count: usize) -> impl Iterator<Item = usize> + use<> {
    let mut taken = vec![false; count];
    partners.iter().flatten().for_each(|&index| taken[index] = true);
    (0..count).filter(move |&index| !taken[index])
}

/// Withheld arguments may be the same as any.
fn ask_the_same(first: &RunCall, second: &RunCall, differ: &FieldComparer<'_>) -> bool {
    let subject = ComparedValue::Tool(Facet::Arguments, &first.tool);
    match (&first.arguments, &second.arguments) {
        (Some(first), Some(second)) => {
            differ.has_rules_for(subject)
                && differ.uncounted().fields(subject, "", [Some(&first.load()), Some(&second.load())]).is_empty()
        }
        _ => true,
    }
}
