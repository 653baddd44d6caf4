//! Readings of outside state that the recorder takes itself.
