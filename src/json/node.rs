//! What scanning notes of each value: where it is, and how it is spelt.

/// Not spelt as RFC 8785 spells it. Spreads to the values around it.
pub(super) const RESPELT: u8 = 1;
/// RFC 8785 cannot carry it. Spreads to the values around it.
pub(super) const LOSSY: u8 = 2;
/// A string with an escape in it.
pub(super) const ESCAPED: u8 = 4;
/// An object that has some key twice.
pub(super) const REPEATS_KEY: u8 = 8;
/// An object that has some key twice, or a value that holds one.
pub(super) const HOLDS_REPEAT: u8 = 16;
pub(super) const SPREADS: u8 = RESPELT | LOSSY | HOLDS_REPEAT;

/// One value or key. Its descendants follow it directly.
#[derive(Debug, Clone, Copy)]
pub(super) struct Node {
    pub start: u32,
    pub end: u32,
    /// This node and its descendants.
    pub size: u32,
    pub flags: u8,
    /// Its first byte, which tells its kind.
    pub first: u8,
}
