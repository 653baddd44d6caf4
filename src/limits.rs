//! Every cap on input, each set well above real use. `docs/limits.md` lists them for users.

pub const MIB: usize = 1 << 20;

/// One line of a bundle or log. Uploads travel whole inside one event, as base64.
pub const LINE_BYTES: usize = 64 * MIB;

/// One HTTP reply. A page holds up to 100 events.
pub const REPLY_BYTES: usize = 128 * MIB;

/// A file that is read whole: a policy, key, trust list, checksum list or receipt.
pub const FILE_BYTES: usize = 64 * MIB;

/// Nesting of arrays and objects in one JSON text. `serde_json` stops at 128.
pub const JSON_DEPTH: usize = 200;

/// Values and keys in one JSON text. Each costs 16 bytes while it is being read.
pub const JSON_VALUES: usize = 4_000_000;

/// Entries in one bundle.
pub const ENTRIES: u32 = 5_000_000;

/// Messages, calls, requests, decisions and replies in one session.
pub const STEPS: usize = 8_000_000;

/// Pages of one list on the server: 250,000 turns, or a million events in one turn.
pub const PAGES: usize = 10_000;

/// Times that an unanswered call may be carried into a later turn, over a whole session.
/// A real call is carried once or twice.
pub const CARRIED_CALLS: usize = 2_000_000;
