//! The skeleton of a replayed call.

use crate::bundle::shape::Class::{Arguments, Other, Results};
use crate::bundle::shape::Shape::{self, Object, Part, Text};

pub(super) const CALL: Shape =
    Object(&[("arguments", Part(Arguments)), ("result", Part(Results)), ("server", Text), ("tool", Text)], Other);
