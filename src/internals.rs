//! What this repository's binaries, tests, benchmarks, examples, verifier page and fuzz targets use beyond the API.
//! Any of it may change in any release.

pub mod bundle {
    pub use crate::bundle::codes::ALL as CODES;
    pub use crate::bundle::redact::redact;
    pub use crate::bundle::{Class, Content, Draft, Entry, EntryKind, Header, Writer, read};
}

pub mod checks {
    pub use crate::checks::accept::SAME_WHEN_REDACTED;
    pub use crate::checks::completeness::check as completeness;
    pub use crate::checks::records::{Decision, Statement};
    pub use crate::checks::witness_log::{Chain, CoverEnd, chains};
    pub use crate::checks::{Needs, Seen, Watch, conduct};
}

#[cfg(feature = "cli")]
pub mod cli {
    pub use crate::cli::main;
    pub use crate::cli::receipt::main as verify_receipt;
}

pub mod evidence {
    pub use crate::evidence::{EvidenceSource, verify};
}

pub mod files {
    pub use crate::files::{Existing, NewFile, Readers};
}

pub mod html {
    pub use crate::show::html::{as_argument, command_line, error_in_words, gist, write_report};
    pub use crate::show::report_on;
}

pub mod import {
    pub use crate::import::sse::frames;
    pub use crate::import::{ImportError, Imported, Logs, import};
}

pub mod json {
    pub use crate::json::{Change, Doc, Problem, canonical, differences, write_canonical};
}

pub mod limits {
    pub use crate::limits::{JSON_DEPTH, JSON_VALUES};
}

pub mod policy {
    pub use crate::policy::{Detector, draft};
}

#[cfg(feature = "cli")]
pub mod probe {
    pub use crate::probe::{CONTENT_BYTES, ProbeReading, Probes};
}

#[cfg(feature = "cli")]
pub mod replay {
    pub use crate::replay::Plan;
}

pub mod sets {
    pub use crate::sets::List;
}

pub mod trail {
    pub use crate::trail::{Builder, Keep, Lineage, StepId};
}

#[cfg(feature = "cli")]
pub mod trueforge {
    pub use crate::trueforge::http_client;
    pub use crate::trueforge::stream::Subscription;
}

pub mod trust {
    pub use crate::trust::{Distrust, Purpose, SignatureError, signer_of};
}

pub mod verify {
    pub use crate::verify::examine;
}

pub mod witness {
    pub use crate::bundle::witness::{
        CallResult, Ending, JOURNAL_FILE, Logged, LoggedAllow, McpSession, MemoryLog, Position, Refusal, RunEnd,
        Segment, SegmentReader, StateReading, ToolCall, ToolPage, WitnessRecord, file_name, log_named_in, number_in,
    };
    #[cfg(feature = "cli")]
    pub use crate::witness::{Method, RpcMessage};
}
