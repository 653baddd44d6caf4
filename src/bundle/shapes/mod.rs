//! The skeleton of each kind of entry. These tables are part of format 1: a released skeleton
//! never changes, since stored bundles are checked against it.

mod events;
#[cfg(test)]
mod published;
mod records;
mod replay;
mod session;
mod witness;

pub use witness::WitnessKind;

use super::shape::Shape;
use crate::json::Json;

/// What an entry holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum EntryKind {
    /// Always the first entry, and only that.
    Header,
    /// A file that this bundle was imported or replayed from.
    Source,
    /// The server's session object, with the spec if it is inline.
    Session,
    /// The saved agent that the session refers to.
    Agent,
    /// One connector's tools.
    Tools,
    /// The server's turn object. The events that follow belong to it.
    Turn,
    Event,
    /// A reading of outside state that the recorder took itself.
    Probe,
    /// A decision signed by the person who made it.
    Approval,
    /// Something that the recorder saw happen to what it had already recorded.
    Notice,
    /// A call that `replay` sent, with its result.
    Call,
    /// An entry of a witness's log.
    Witness(WitnessKind),
}

impl EntryKind {
    pub const ALL: [Self; 17] = [
        Self::Event,
        Self::Turn,
        Self::Header,
        Self::Source,
        Self::Session,
        Self::Agent,
        Self::Tools,
        Self::Probe,
        Self::Approval,
        Self::Notice,
        Self::Call,
        Self::Witness(WitnessKind::Segment),
        Self::Witness(WitnessKind::Session),
        Self::Witness(WitnessKind::Tools),
        Self::Witness(WitnessKind::Call),
        Self::Witness(WitnessKind::Result),
        Self::Witness(WitnessKind::Stop),
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Header => "header",
            Self::Source => "source",
            Self::Session => "session",
            Self::Agent => "agent",
            Self::Tools => "tools",
            Self::Turn => "turn",
            Self::Event => "event",
            Self::Probe => "probe",
            Self::Approval => "approval",
            Self::Notice => "notice",
            Self::Call => "call",
            Self::Witness(kind) => kind.name(),
        }
    }

    pub(super) fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.name() == name)
    }

    /// `value` is the whole value or its skeleton: both have an event's type.
    pub(super) fn shape(self, value: Json<'_>) -> &'static Shape {
        match self {
            Self::Header => &session::HEADER,
            Self::Source => &session::SOURCE,
            Self::Session => &session::SESSION,
            Self::Agent => &session::AGENT,
            Self::Tools => &session::TOOLS,
            Self::Turn => &events::TURN,
            Self::Event => events::of_type(&value.text("type").unwrap_or_default()),
            Self::Probe => &records::PROBE,
            Self::Approval => &records::APPROVAL,
            Self::Notice => &records::NOTICE,
            Self::Call => &replay::CALL,
            Self::Witness(kind) => kind.shape(),
        }
    }
}
