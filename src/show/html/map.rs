//! The drawing of how a session's turns branch.

use crate::show::timeline::{Descent, Timeline};

/// More turns than this make a drawing that nobody can read. Their headings still say how they branch.
const MOST_TURNS: usize = 60;
const COLUMN: usize = 56;
const LANE: usize = 44;

pub struct Map {
    pub nodes: Vec<MapNode>,
    pub width: usize,
    pub height: usize,
}

pub struct MapNode {
    pub number: usize,
    pub entry: u32,
    pub x: usize,
    pub y: usize,
    /// The SVG path from its parent.
    pub link: Option<String>,
}

impl Map {
    /// `None` for a session that runs in one line.
    pub fn of(timeline: &Timeline<'_>) -> Option<Self> {
        let branches = timeline.turns.iter().any(|turn| matches!(turn.descent, Descent::Forks(_) | Descent::Root));
        if !branches || timeline.turns.len() > MOST_TURNS {
            return None;
        }
        let (mut nodes, mut height) = (Vec::<MapNode>::new(), 0);
        for (view, turn) in timeline.turns.iter().zip(&timeline.trail.turns) {
            let parent = turn.parent.and_then(|parent| nodes.get(parent.index()));
            let y = match (view.descent, parent) {
                (Descent::Follows(_), Some(parent)) => parent.y,
                _ => {
                    height += LANE;
                    height - LANE / 2
                }
            };
            let x = parent.map_or(COLUMN / 2, |parent| parent.x + COLUMN);
            let link = parent.map(|parent| format!("M{} {}H{}V{y}H{x}", parent.x + 15, parent.y, x - COLUMN / 2));
            nodes.push(MapNode { number: view.number, entry: turn.entry, x, y, link });
        }
        let width = nodes.iter().map(|node| node.x).max()? + COLUMN / 2;
        Some(Self { nodes, width, height })
    }
}
