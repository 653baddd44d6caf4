//! A seeded model of TrueForge that plays random sessions and knows what really ran in them.
//!
//! It keeps the server's quirks: a decision sticks to its call id, ungated calls wait for gated neighbours, an
//! interrupted batch stores no response and runs again on resuming, a lost connector session repeats a call, a
//! sandbox command can call any ungated tool, and a spec can be edited with no event. It shares no logic with the
//! verifier.

mod calls;
mod damage;
mod recording;
mod seeds;
mod server;
mod truth;
mod witness;

pub use damage::{Damage, damaged_log};
pub use recording::Recording;
pub use seeds::judge_each;
pub use truth::{Authority, Truth};

use crate::support::session::Session;

/// One session: as the server stored it, as a recorder saw it, and as it really went.
pub struct Played {
    pub session: Session,
    pub recording: Recording,
    pub truth: Truth,
}

impl Played {
    pub fn bundle(&self) -> Vec<u8> {
        self.recording.bundle(&self.session)
    }
}

pub fn play(seed: u64) -> Played {
    server::Server::new(seed).play()
}

/// A session behind a witness, which issues ids even where the connector has none.
pub fn play_witnessed(seed: u64) -> Played {
    let mut server = server::Server::new(seed);
    server.stateless = false;
    server.play()
}
