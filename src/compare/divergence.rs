//! Where two runs first part. A bad write often gets the same reply, and only what is read later shows it.
//!
//! | The first difference is in | The calls that it points to |
//! |---|---|
//! | A reading of the state | The writes since the reading before it |
//! | A write, or a call that only one run has | That call |
//! | A read | The writes since the same read last agreed, or that read if there are none |

use std::collections::BTreeSet;
use std::ops::Range;

use super::pairing::{self, Pair};
use super::run::Run;
use super::{ComparedRow, ComparedSection};
use crate::finding::Verdict;

/// The suspects whose arguments are given.
pub const DETAILED: usize = 20;

pub struct Divergence {
    /// The row in which the first difference shows.
    pub shown_in: ComparedRow,
    /// Whether that is a reading of the state, and not a call.
    pub is_in_state: bool,
    /// Empty if the state differs with no write to account for it.
    pub calls: Vec<DivergentCall>,
    /// The writes with equal replies after which some difference arose, by their places among the calls' rows.
    pub silent_writes: BTreeSet<usize>,
    /// The reads that differ after the first difference, by the same places.
    pub echoes: BTreeSet<usize>,
}

/// A call that the first difference points to.
pub struct DivergentCall {
    pub title: String,
    /// In full. `None` if they are withheld, and after the first [`DETAILED`] suspects.
    pub arguments: Option<String>,
}

impl Divergence {
    /// `protocol` has a row for each of `pairs`.
    pub(super) fn find(
        runs: [&Run; 2],
        pairs: &[Pair],
        protocol: &ComparedSection,
        outcome: &ComparedSection,
    ) -> Option<Self> {
        let call = |place: usize| pairing::calls(runs, pairs[place]).into_iter().flatten().next_back();
        let is_write = |place: &usize| pairing::is_write(runs, pairs[*place]);
        let differs = |place: &usize| protocol.rows.get(*place).is_some_and(|row| row.verdict == Verdict::Fail);
        let mut in_candidate = vec![0; runs[1].calls.len()];
        for (place, pair) in pairs.iter().enumerate() {
            pair[1].into_iter().for_each(|index| in_candidate[index] = place);
        }
        let places = |calls: &Range<usize>| in_candidate.get(calls.clone()).unwrap_or_default().iter().copied();
        let arisen = outcome.rows.iter().filter(|row| row.verdict == Verdict::Fail && !row.fields.is_empty());

        let first_call = (0..pairs.len()).find(differs);
        // A reading that is itself the first differing call says more than that call does.
        let comes_first = |row: &&ComparedRow| {
            first_call.is_none_or(|first| places(&row.since).filter(is_write).all(|write| write <= first))
                && first_call.is_none_or(|first| !is_write(&first) || places(&row.since).all(|place| place <= first))
        };
        let first_state = arisen.clone().min_by_key(|row| row.since.end).filter(comes_first);
        let (shown_in, suspects): (_, Vec<_>) = match (first_state, first_call) {
            (Some(row), _) => (row, places(&row.since).filter(is_write).collect()),
            (None, Some(first)) => {
                let asked = |place| call(place).map(|call| (&call.tool, &call.arguments));
                let is_read_of_both = !is_write(&first) && pairs[first].iter().all(Option::is_some);
                let since = (0..first).rfind(|place| asked(*place) == asked(first)).unwrap_or(0);
                let writes: Vec<_> = (since..first).filter(|place| is_read_of_both && is_write(place)).collect();
                (protocol.rows.get(first)?, if writes.is_empty() { vec![first] } else { writes })
            }
            (None, None) => return None,
        };
        let suspect = |(number, place): (usize, &usize)| {
            Some(DivergentCall {
                title: protocol.rows.get(*place)?.title.clone(),
                arguments: call(*place)?
                    .arguments
                    .as_ref()
                    .filter(|_| number < DETAILED)
                    .map(|text| text.load().into()),
            })
        };
        let agrees = |place: &usize| protocol.rows.get(*place).is_some_and(|row| row.verdict == Verdict::Pass);
        let before_arisen = arisen.flat_map(|row| places(&row.since)).chain(suspects.iter().copied());
        let later = suspects.first().filter(|first| is_write(first)).map_or(pairs.len(), |first| first + 1);
        Some(Self {
            shown_in: shown_in.clone(),
            is_in_state: first_state.is_some(),
            calls: suspects.iter().enumerate().filter_map(suspect).collect(),
            silent_writes: before_arisen.filter(is_write).filter(agrees).collect(),
            echoes: (later..pairs.len()).filter(|place| differs(place) && !is_write(place)).collect(),
        })
    }
}
