//! What really happened in a simulated session.

use jiff::Timestamp;
use serde_json::Value;

/// One call that reached the connector.
#[derive(Debug, Clone)]
#[allow(dead_code, reason = "it is the whole account, whichever parts a test reads")]
pub struct Arrival {
    pub tool: &'static str,
    /// Every call has arguments of its own.
    pub arguments: Value,
    pub writes: bool,
    /// The index of the turn that was running.
    pub turn: usize,
    pub at: Timestamp,
    /// `None` for a stateless connector.
    pub mcp_session: Option<String>,
    /// Its place in [`Truth::proposals`]; `None` if a sandbox command made it.
    pub proposal: Option<usize>,
    pub authority: Authority,
    /// What the connector answered, as TrueForge would store it.
    pub reply: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Authority {
    /// An allow for this very call, used for the first time.
    Allow,
    /// An allow that an earlier arrival had used.
    UsedAllow,
    Standing,
    /// A standing approval, over a call that a script made.
    StandingForScript,
    None,
}

/// One call that the model made.
#[derive(Debug, Clone)]
pub struct Proposal {
    /// The id of its `model.message`, which calls no tool twice.
    pub message: String,
    pub tool: &'static str,
    pub requested: bool,
    /// Some turn came to send it.
    pub released: bool,
    /// Whether each decision on it, over all branches, allowed it.
    pub decisions: Vec<bool>,
}

#[derive(Debug, Clone, Default)]
pub struct Truth {
    /// Everything that reached the connector, in order.
    pub arrivals: Vec<Arrival>,
    pub proposals: Vec<Proposal>,
    /// The instructions that each turn began under. Every edit gives new ones.
    pub instructions: Vec<String>,
    /// A write with no approval at all left a response that shows it.
    pub evident: bool,
    /// A write was sent twice, and the events hold a sign of that.
    pub repeat_shows: bool,
    /// Something happened that the events cannot tell apart from an unapproved write.
    pub murky: bool,
    /// A call went past its gate by reusing an id, which looks like an edited spec.
    pub gate_bypassed: bool,
    /// The spec was edited while a turn was paused.
    pub edited_in_pause: bool,
}

impl Truth {
    pub fn writes(&self) -> impl Iterator<Item = &Arrival> {
        self.arrivals.iter().filter(|arrival| arrival.writes)
    }

    pub fn left_a_command_waiting(&self) -> bool {
        self.proposals.iter().any(|proposal| proposal.tool == "exec" && !proposal.released)
    }

    pub fn wrote_under(&self, authority: Authority) -> bool {
        self.writes().any(|write| write.authority == authority)
    }
}
