//! Turns, numbered from 1 in the order recorded, and how they branch.

use foldhash::HashMap;

use super::asides::Asides;
use super::row::{Row, RowKind};
use super::usage::Usage;
use crate::show::words;
use crate::trail::{Time, Trail, Turn, TurnId, TurnStatus};

#[derive(Debug, Clone)]
pub struct TurnView<'t> {
    pub number: usize,
    pub id: &'t str,
    pub descent: Descent,
    pub status: TurnStatus,
    pub usage: Usage,
    began: Option<Time>,
}

/// Where a turn stands among the others. Each number is that of its parent.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Descent {
    First,
    /// It has no parent here, and is not the first.
    Root,
    Follows(usize),
    /// Its parent already had a child.
    Forks(usize),
}

impl TurnView<'_> {
    /// When it began and what it used, as far as that is known.
    pub fn facts(&self) -> Vec<String> {
        [self.began.map(words::moment), self.usage.tokens(), self.usage.cost()].into_iter().flatten().collect()
    }

    /// What sets it apart from a finished turn that follows the one before.
    pub fn remarks(&self) -> impl Iterator<Item = String> {
        let descent = match self.descent {
            Descent::Root => Some("starts afresh, not from an earlier turn".to_owned()),
            Descent::Forks(parent) => Some(format!("branches off after turn {parent}")),
            Descent::Follows(parent) if parent + 1 != self.number => Some(format!("follows turn {parent}")),
            Descent::Follows(_) | Descent::First => None,
        };
        let status = match self.status {
            TurnStatus::Done => None,
            TurnStatus::Cancelled => Some("cancelled"),
            TurnStatus::Error => Some("ended in an error"),
            TurnStatus::Open => Some("not finished"),
        };
        descent.into_iter().chain(status.map(String::from))
    }
}

pub(super) fn views<'t>(trail: &'t Trail, asides: &Asides) -> Vec<TurnView<'t>> {
    let mut has_child = vec![false; trail.turns.len()];
    let views = trail.turns.iter().enumerate().map(|(index, turn)| {
        let descent = match turn.parent.map(TurnId::index) {
            None if index == 0 => Descent::First,
            None => Descent::Root,
            Some(parent) if std::mem::replace(&mut has_child[parent], true) => Descent::Forks(parent + 1),
            Some(parent) => Descent::Follows(parent + 1),
        };
        let id = trail.name(turn.id);
        let usage = asides.usage.get(id).copied().unwrap_or_default();
        TurnView { number: index + 1, id, descent, status: turn.status, usage, began: turn.created }
    });
    views.collect()
}

/// A heading wherever the entries of a turn begin, or go on after others.
pub(super) fn headings<'t>(trail: &'t Trail, asides: &Asides) -> Vec<Row<'t>> {
    let mut stated = HashMap::<&str, Vec<u32>>::default();
    asides.turn_entries.iter().for_each(|(entry, id)| stated.entry(id).or_default().push(*entry));
    let of_turn = |(index, turn): (usize, &'t Turn)| {
        let entries = stated.remove(trail.name(turn.id)).unwrap_or_else(|| vec![turn.entry]);
        entries.into_iter().enumerate().map(move |(nth, entry)| Row {
            turn: Some(TurnId::at(index)),
            time: turn.created,
            note: (nth > 0).then(|| "continued".into()),
            ..Row::new(entry, RowKind::Turn, "Turn")
        })
    };
    trail.turns.iter().enumerate().flat_map(of_turn).collect()
}
