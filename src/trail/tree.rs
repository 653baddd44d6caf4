//! The forest that a session's turns form.

use super::step::TurnId;

/// Each turn's children, as a list in the order recorded.
#[derive(Debug, Default)]
pub(super) struct TurnTree {
    first_child: Vec<Option<TurnId>>,
    next_sibling: Vec<Option<TurnId>>,
}

impl TurnTree {
    /// `parents` has the parent of each turn.
    pub fn new(parents: impl DoubleEndedIterator<Item = Option<TurnId>> + ExactSizeIterator) -> Self {
        let mut tree = Self { first_child: vec![None; parents.len()], next_sibling: vec![None; parents.len()] };
        for (index, parent) in parents.enumerate().rev() {
            if let Some(parent) = parent {
                tree.next_sibling[index] = tree.first_child[parent.index()].replace(TurnId::at(index));
            }
        }
        tree
    }

    pub fn first_child(&self, turn: TurnId) -> Option<TurnId> {
        self.first_child[turn.index()]
    }

    pub fn next_sibling(&self, turn: TurnId) -> Option<TurnId> {
        self.next_sibling[turn.index()]
    }
}
