//! The skeleton of a replayed call.

use crate::bundle::shape::Class::{Arguments, Other, Results};
use crate::bundle::shape::Shape::{self, Count, Flag, Object, Part, Text};

/// A call has a `result`, or a JSON-RPC `error`, or neither if no answer came. `from` is the call that
/// it repeats: the number of this bundle's `source` entry, and of the entry in that source.
pub(super) const CALL: Shape = Object(
    &[
        ("arguments", Part(Arguments)),
        ("error", Part(Results)),
        ("from", Object(&[("entry", Count), ("failed", Flag), ("source", Count)], Other)),
        ("result", Part(Results)),
        ("server", Text),
        ("tool", Text),
        ("write", Flag),
    ],
    Other,
);
