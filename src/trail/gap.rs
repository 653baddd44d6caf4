//! What is missing from a trail, or does not add up.

use super::step::TurnId;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Gap {
    pub kind: GapKind,
    pub entry: u32,
    pub turn: Option<TurnId>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum GapKind {
    /// An entry of this kind, which this version does not know.
    UnknownEntry(Box<str>),
    /// An entry lacks a field that the checks need, or has it in a form they cannot read.
    Illegible,
    /// What an importer saw to be missing from its log.
    Reported(Box<str>),
    TurnOpen,
    /// The turn has no event of this type.
    BoundaryMissing(&'static str),
    /// The turn's parent is not in the trail, or its ancestors form a loop.
    ParentMissing,
    /// The turn object and the turn's events disagree about this.
    TurnDisagrees(&'static str),
    EventRepeated,
    /// A step of this sort names a call that is not waiting for it on its branch.
    Stray(&'static str),
    /// The conversation went on past a call that has no response.
    ResponseMissing,
    /// A turn ended as done with a call that was neither answered nor waiting.
    LeftUnanswered,
    /// A decision names a call for which there is no request.
    RequestMissing,
    /// One message has two calls with one id.
    CallIdShared,
    /// Past [`crate::limits::CARRIED_CALLS`].
    TooTangled,
}

impl GapKind {
    /// Whether something may have happened that the trail does not show.
    pub fn may_hide_events(&self) -> bool {
        !matches!(self, Self::TurnOpen | Self::EventRepeated)
    }
}
