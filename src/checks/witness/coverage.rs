//! Whether the witness was there. Its log *covers* a turn if it has no gap at that time. It also *watched* the
//! turn if the turn's calls are shown to have gone through it: by traffic on an id that it issued, or by the policy.

use std::collections::BTreeSet;

use foldhash::HashSet;

use super::clock::{ClockOffset, Window};
use super::codes::NOT_COVERED;
use super::pairing::Pairing;
use crate::bundle::witness::log_named_in;
use crate::finding::Finding;
use crate::phrases::{counted, duration};
use crate::trail::{TurnId, TurnStatus};

pub(super) struct Coverage<'a> {
    /// The session's connectors that the witness should have covered.
    pub connectors: BTreeSet<&'a str>,
    covered: HashSet<(usize, &'a str)>,
    pub watched: HashSet<(usize, &'a str)>,
    pub findings: Vec<Finding>,
}

/// How one turn stands with one connector.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum TurnCover {
    Watched,
    /// The log has no gap, but nothing shows that the turn's calls went through the witness.
    Covered,
    /// The log has no gap, but against the policy's word the turn was connected to something else.
    ConnectedElsewhere,
    /// The log has no gap by the clocks as they read, which nothing bounds.
    ClockUnknown,
    Gap,
    /// The same, for a turn with no recorded end. It may have gone on calling, so a later copy of the log is no cure.
    Unfinished,
}

impl<'a> Coverage<'a> {
    pub fn new(pairing: &Pairing<'a>) -> Self {
        let (covered, watched, findings) = Default::default();
        let mut coverage = Self { connectors: expected(pairing), covered, watched, findings };
        for &connector in &coverage.connectors {
            let mut lacking = Vec::new();
            for turn in 0..pairing.claims.turns.len() {
                let cover = cover(pairing, turn, connector);
                coverage.watched.extend((cover == TurnCover::Watched).then_some((turn, connector)));
                coverage.covered.extend((cover < TurnCover::Gap).then_some((turn, connector)));
                lacking.extend((cover > TurnCover::Covered).then_some((cover, TurnId::at(turn))));
            }
            lacking.sort();
            let kinds = lacking.chunk_by(|one, next| one.0 == next.0);
            coverage.findings.extend(kinds.map(|turns| not_covered(pairing, connector, turns)));
        }
        coverage
    }

    /// Whether the witness was running then, and would have logged a call that went through it.
    pub fn was_running(&self, turn: usize, connector: &str) -> bool {
        self.covered.contains(&(turn, connector))
    }

    pub fn watched(&self, turn: usize, connector: &str) -> bool {
        self.watched.contains(&(turn, connector))
    }
}

/// Those that the policy lists, those with an id from a witness, and those that it serves and the session could call.
fn expected<'a>(pairing: &Pairing<'a>) -> BTreeSet<&'a str> {
    let Pairing { trail, policy, log, claims, share, .. } = *pairing;
    let listed = policy.witness.iter().flat_map(|table| table.connectors.iter()).map(String::as_str);
    let with_id = claims.stored_ids.iter().filter(|stored| stored.id.as_deref().and_then(log_named_in).is_some());
    let mut connectors: BTreeSet<_> = listed.chain(with_id.map(|stored| stored.connector.as_str())).collect();
    connectors.extend(share.own.iter().map(|&connection| share.known_as(log, connection)));
    if connectors.is_empty() && log.began.is_some_and(|began| claims.ends < began) {
        return connectors;
    }
    let mut reached: BTreeSet<_> =
        claims.calls.iter().filter(|call| call.may_have_run).map(|call| claims.connector_of(call)).collect();
    if claims.turns.iter().any(|turn| turn.commands.is_some()) {
        reached.extend(trail.setups.iter().flat_map(|setup| &setup.connectors).map(|mount| mount.name.as_str()));
        reached.extend(claims.stored_ids.iter().map(|stored| stored.connector.as_str()));
    }
    connectors.extend(reached.into_iter().filter(|connector| log.serves(connector)));
    connectors
}

fn cover(pairing: &Pairing<'_>, turn: usize, connector: &str) -> TurnCover {
    let Pairing { policy, log, claims, share, .. } = *pairing;
    let (claim, served) = (&claims.turns[turn], share.served_as(connector));
    let during = pairing.clock.at_witness(claim.window);
    if !log.covers(served, during) {
        return match (pairing.clock == ClockOffset::Unknown && log.covers(served, claim.window), claim.is_active) {
            (true, true) => TurnCover::ClockUnknown,
            (true, false) => TurnCover::Covered,
            (false, _) if pairing.trail.turns[turn].status == TurnStatus::Open && log.serves(served) => {
                TurnCover::Unfinished
            }
            (false, _) => TurnCover::Gap,
        };
    }
    if share.in_use(log, turn, during, served).next().is_some() {
        return TurnCover::Watched;
    }
    let mut ids = claim.ids.iter().map(|&id| &claims.stored_ids[id]).filter(|stored| stored.connector == connector);
    let has_foreign_id = ids.any(|stored| stored.id.as_ref().and_then(|id| log.connection_with(id)).is_none());
    match (policy.witness.as_ref().is_some_and(|table| table.lists(connector)), has_foreign_id) {
        (true, false) => TurnCover::Watched,
        (true, true) => TurnCover::ConnectedElsewhere,
        (false, _) => TurnCover::Covered,
    }
}

fn not_covered(pairing: &Pairing<'_>, connector: &str, turns: &[(TurnCover, TurnId)]) -> Finding {
    let (trail, (cover, first)) = (pairing.trail, turns[0]);
    let these = counted(turns.len(), "turn");
    let finding = |message: String| Finding::new(&NOT_COVERED, message);
    let finding = match cover {
        TurnCover::ConnectedElsewhere => {
            finding(format!("{these} used a connection to {connector} that the witness did not open"))
                .advise("Point the connector at the witness, and let nothing else reach the MCP server.")
        }
        TurnCover::ClockUnknown => {
            let margin = duration(ClockOffset::ASSUMED);
            finding(format!("no call shows how far apart the clocks are, and the log of {connector} does not reach {margin} to each side of {these}"))
                .advise("Verify with a later copy of the log, or set clock_difference in the policy's [witness] table. Preload one tool of the connector, so that later sessions show it.")
        }
        TurnCover::Unfinished => {
            let start = super::spell(pairing.claims.turns[first.index()].window.start);
            finding(format!("the witness's log of {connector} does not cover {these} with no end, of which the first began at {start}"))
                .advise("End the turn first, as the advice for turn-unfinished says, while the witness runs. Then record the session again, and verify with a copy of the log from after that.")
        }
        _ if !pairing.log.serves(pairing.share.served_as(connector)) => {
            finding(format!("there is no intact log of {connector} by a trusted witness"))
        }
        _ => {
            let Window { start, end } = pairing.claims.turns[first.index()].window;
            let (start, end) = (super::spell(start), super::spell(end.min(pairing.claims.ends)));
            finding(format!(
                "the witness's log of {connector} does not cover {these}, of which the first ran from {start} to {end}"
            ))
        }
    };
    finding
        .in_turn(trail.turn_name(first))
        .at(turns.iter().take(crate::checks::case::ENTRIES_NAMED).map(|(_, turn)| trail[*turn].entry))
}
