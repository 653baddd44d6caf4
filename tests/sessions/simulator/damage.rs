//! A session's events as a saved log, with one of the injuries that real logs have.

use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::Value;

use crate::support::session::Session;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Damage {
    None,
    StartLost,
    EndLost,
    LineLost,
    LineCut,
    /// Whatever saved it left out each turn's input.
    InputsLost,
    /// Whatever saved it left out one type of event.
    TypeLost,
}

pub fn damaged_log(session: &Session, seed: u64) -> (Damage, String) {
    use Damage::*;
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(!seed);
    let mut events: Vec<Value> = session.turns.iter().flat_map(|(_, events)| events.clone()).collect();
    let damage = *[None, StartLost, EndLost, LineLost, LineCut, InputsLost, TypeLost].choose(&mut rng).unwrap();
    let place = rng.random_range(1..events.len());
    match damage {
        None | LineCut => {}
        StartLost => drop(events.drain(..place)),
        EndLost => events.truncate(place),
        LineLost => drop(events.remove(place)),
        InputsLost => events.iter_mut().for_each(|event| _ = event.as_object_mut().unwrap().remove("input")),
        TypeLost => {
            let lost = events[place]["type"].clone();
            events.retain(|event| event["type"] != lost);
        }
    }
    let mut lines: Vec<_> = events.iter().map(Value::to_string).collect();
    if damage == LineCut {
        let length = lines[place].len() - 2;
        lines[place].truncate(length);
    }
    (damage, lines.join("\n") + "\n")
}
