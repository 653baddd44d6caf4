//! The little that is remembered of each bundle in a folder, so that an idle one is never read.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::sealed::VerifiedBytes;
use crate::json::Digest;
use crate::record::held::HeldBundle;
use crate::record::outline::digest_of_tools;
use crate::trail::Time;

/// A session's time moves just before its new turn is stored, and not this long before.
const TURN_LAG: SignedDuration = SignedDuration::from_secs(2);

/// A bundle that was found intact, and sealed by the recorder's key.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct BundleSummary {
    pub bundle: VerifiedBytes,
    pub gone: bool,
    pub turns: usize,
    /// The turns that can gain events with no sign in the session list.
    pub open_turns: Vec<OpenTurn>,
    /// When the session's time was first seen to be later than its newest turn, until that is settled.
    pub moved: Option<Timestamp>,
    /// By connector.
    pub tools: BTreeMap<String, Option<Digest>>,
    /// About how many requests it takes to fetch again.
    pub requests: usize,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct OpenTurn {
    pub id: String,
    pub status: String,
    pub events: usize,
    pub has_ended: bool,
    /// It is over, unless the server is upgraded to 0.185.
    pub may_reopen: bool,
}

impl BundleSummary {
    pub fn of(bundle: VerifiedBytes, held: &HeldBundle) -> Self {
        let turns = held.session.turns();
        let open = turns.iter().filter(|turn| !turn.is_closed() || turn.may_reopen()).map(|turn| OpenTurn {
            id: turn.id.clone(),
            status: turn.status.clone(),
            events: turn.event_count,
            has_ended: turn.has_ended(),
            may_reopen: turn.may_reopen(),
        });
        let has_moved = bundle.active.and_then(Time::of) > held.session.newest_turn();
        Self {
            bundle,
            gone: held.outline.gone,
            turns: turns.len(),
            open_turns: open.collect(),
            moved: has_moved.then(Timestamp::now),
            tools: held.outline.tool_lists().map(|(name, tools)| (name.clone(), digest_of_tools(tools))).collect(),
            requests: turns.iter().map(|turn| 1 + turn.event_count / 100).sum::<usize>() + 1,
        }
    }

    /// A look that began at `time` found no new turn.
    pub fn found_unchanged(&mut self, time: Timestamp) {
        self.moved = self.moved.filter(|moved| time.duration_since(*moved) < TURN_LAG);
    }

    /// Whether the session can change with no sign in the session list.
    pub fn is_unsettled(&self, server_pauses: bool) -> bool {
        self.moved.is_some() || self.open_turns.iter().any(|turn| server_pauses || !turn.may_reopen)
    }

    /// The turns that have not ended.
    pub fn live_turns(&self) -> impl Iterator<Item = &String> {
        self.open_turns.iter().filter(|turn| !turn.has_ended).map(|turn| &turn.id)
    }
}
