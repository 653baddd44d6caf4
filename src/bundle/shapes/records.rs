//! Skeletons of what the recorder saw for itself, which the server's log leaves out.

use crate::bundle::shape::Class::{Other, Results};
use crate::bundle::shape::Shape::{self, Count, List, Object, Part, Text};

/// The digest is a part too: a small state could be guessed from it.
pub(super) const PROBE: Shape =
    Object(&[("content", Part(Results)), ("name", Text), ("sha256", Part(Results)), ("started", Text)], Other);

/// Both are parts: a signature lets guesses at the arguments and the state be tested.
pub(super) const APPROVAL: Shape = Object(&[("signature", Part(Other)), ("statement", Part(Other))], Other);

pub(super) const NOTICE: Shape =
    Object(&[("detail", Part(Other)), ("entries", List(&Count)), ("turn", Text), ("what", Text)], Other);
