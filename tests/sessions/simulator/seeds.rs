//! Playing many seeds. `SESSIONS=100000` plays more than the usual few, and `SEEDS=7,1234` only those.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::panic::{AssertUnwindSafe, catch_unwind};

use rayon::prelude::*;

/// How many sessions were of each kind.
#[derive(Debug)]
pub struct Tally<K>(BTreeMap<K, u64>);

impl<K: Ord> Tally<K> {
    pub fn sessions(&self) -> u64 {
        self.0.values().sum()
    }

    pub fn count(&self, kind: &K) -> u64 {
        self.0.get(kind).copied().unwrap_or(0)
    }
}

/// Judges every seed, even after one has failed, and then names all that failed. Chosen seeds are no sample, and
/// give no tally.
pub fn judge_each<K: Ord + Send + Debug>(judge: impl Fn(u64) -> K + Sync) -> Option<Tally<K>> {
    let chosen = std::env::var("SEEDS").ok();
    let seeds: Vec<u64> = match &chosen {
        Some(seeds) => seeds.split(',').map(|seed| seed.trim().parse().unwrap()).collect(),
        None => (0..std::env::var("SESSIONS").map_or(300, |count| count.parse().unwrap())).collect(),
    };
    let attempt = |seed| catch_unwind(AssertUnwindSafe(|| judge(seed))).map_err(|_| seed.to_string());
    let (mut tally, mut failed) = (BTreeMap::new(), Vec::new());
    for judged in seeds.into_par_iter().map(attempt).collect::<Vec<_>>() {
        match judged {
            Ok(kind) => *tally.entry(kind).or_insert(0) += 1,
            Err(seed) => failed.push(seed),
        }
    }
    println!("{tally:?}");
    assert!(failed.is_empty(), "these seeds failed: SEEDS={}", failed.join(","));
    chosen.is_none().then_some(Tally(tally))
}
