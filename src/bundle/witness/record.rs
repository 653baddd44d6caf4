//! What a witness logs. All times are by its own clock, in whole milliseconds, and never go back within a run.

use jiff::Timestamp;

use crate::bundle::Content;
use crate::json::Digest;

/// One entry of a witness's log.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Logged {
    /// Its number in its segment.
    pub entry: u32,
    /// For a call, after it arrived and before it was forwarded. For anything that came from the connector,
    /// before it was passed on to the caller.
    pub at: Timestamp,
    pub record: WitnessRecord,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum WitnessRecord {
    Opening(Opening),
    Session(McpSession),
    Tools(ToolPage),
    Call(ToolCall),
    Result(CallResult),
    Stop(RunEnd),
}

/// Where an entry stands in a log. The order is that in which entries were logged.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Position {
    pub segment: u32,
    pub entry: u32,
}

/// A segment's place in its log.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Opening {
    /// Random, and the same in every segment of a log.
    pub log: String,
    /// From 1.
    pub number: u32,
    /// The head of the segment before; `None` in the first.
    pub previous: Option<Digest>,
    pub run: WitnessRun,
}

/// One life of the witness's process. Every start opens a segment, and every segment repeats this.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct WitnessRun {
    pub started: Timestamp,
    pub connectors: Vec<ServedConnector>,
    /// Writes went through only on an allow.
    pub enforce: bool,
}

/// A connector that the witness stood in front of.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ServedConnector {
    /// The name in `--to NAME=URL`, which need not be the one that TrueForge knows it by.
    pub name: String,
    /// The scheme, host and port of the MCP server.
    pub upstream: Content<String>,
    /// The witness, and not its callers, had the MCP server's credential.
    pub holds_credential: bool,
}

/// An MCP session id that the witness issued. This was on disk before the caller got the id.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct McpSession {
    pub server: String,
    pub session: String,
}

/// The answer to one `tools/list`. `trail::ToolList::read` reads the same entry.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ToolPage {
    pub server: String,
    pub session: Option<String>,
    /// It is one page of several.
    pub partial: bool,
    /// The JSON text of the array of tools, less whatever was withheld.
    pub tools: String,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ToolCall {
    pub server: String,
    /// An id that this log's witness issued for this connector. No call with any other id is forwarded.
    pub session: Option<String>,
    pub tool: String,
    /// JSON text, equal value for value to what was sent.
    pub arguments: Content<String>,
    /// The JSON text of an object with the request's other parameters, such as `_meta`.
    pub params: Content<String>,
    /// The witness did not know the tool to be a read, so the call was on disk before it was forwarded.
    pub write: bool,
    /// Why it was not forwarded. A refused call has no result.
    pub refused: Option<Refusal>,
    /// Under `--enforce`, what it went through on, or for a repeat, what had been spent.
    pub allow: Option<LoggedAllow>,
    /// The probes, read before it was forwarded and after the write before it had ended.
    pub before: Vec<StateReading>,
}

impl ToolCall {
    /// A call that was forwarded, with no allow looked for and no probe read.
    pub fn new(server: &str, session: Option<&str>, tool: &str, arguments: &str, write: bool) -> Self {
        Self {
            server: server.to_owned(),
            session: session.map(str::to_owned),
            tool: tool.to_owned(),
            arguments: Content::Present(arguments.to_owned()),
            params: Content::Absent,
            write,
            refused: None,
            allow: None,
            before: Vec::new(),
        }
    }
}

/// The approved call in TrueForge that a write was taken for.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct LoggedAllow {
    /// The TrueForge session.
    pub session: String,
    /// The id of the `model.message` that holds the call.
    pub event: String,
    /// The call's id in that message.
    pub call: String,
    /// It was approved by a standing approval.
    pub standing: bool,
}

/// Declares an enum whose variants the log spells out. A later release may log other words.
macro_rules! words {
    ($(#[$meta:meta])* $name:ident { $($(#[$doc:meta])* $variant:ident = $word:literal,)* }) => {
        $(#[$meta])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub enum $name {
            $($(#[$doc])* $variant,)*
            /// A word that this version does not know.
            Unknown,
        }

        impl $name {
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)*
                    Self::Unknown => "unknown",
                }
            }

            pub(super) fn named(word: &str) -> Self {
                match word {
                    $($word => Self::$variant,)*
                    _ => Self::Unknown,
                }
            }
        }
    };
}

words! {
    /// Why a call was not forwarded.
    Refusal {
        /// TrueForge held no allow for this tool and these arguments.
        NotApproved = "not-approved",
        /// Its allow had been spent.
        AlreadyRan = "already-ran",
        /// TrueForge could not be asked.
        CannotAsk = "cannot-ask",
        /// The state could not be read first.
        ProbeFailed = "probe-failed",
        /// The policy forbids the tool.
        Forbidden = "forbidden",
        /// The witness had not issued its MCP session id, or the server had ended that session. The caller got a 404.
        UnknownSession = "unknown-session",
        /// The caller left while it waited for the gate or the probes.
        Abandoned = "abandoned",
    }
}

words! {
    /// How a forwarded call ended. Only [`Ending::Unsent`] shows that it did not run.
    Ending {
        /// A JSON-RPC result, which is the reply.
        Result = "result",
        /// A JSON-RPC result with `isError`, which is the reply.
        ToolError = "tool-error",
        /// A JSON-RPC result that asks for input or names a task, which is the reply. The work may go on.
        Unfinished = "unfinished",
        /// A JSON-RPC error, which is the reply.
        RpcError = "rpc-error",
        /// An HTTP status outside 2xx, with no JSON-RPC answer.
        HttpError = "http-error",
        /// An answer that was too large, held a credential, or could be read in more than one way. It was passed on.
        Unreadable = "unreadable",
        /// The connection broke, the time ran out, or the response held no answer.
        Unanswered = "unanswered",
        /// No connection to the MCP server could be made.
        Unsent = "unsent",
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CallResult {
    /// It may be in an earlier segment.
    pub call: Position,
    pub ending: Ending,
    /// The HTTP status, unless there was none or it was 200.
    pub status: Option<u16>,
    /// The JSON text of the JSON-RPC `result` or `error`.
    pub reply: Content<String>,
    /// The probes, read before the answer was passed on. Empty if they failed.
    pub after: Vec<StateReading>,
}

impl CallResult {
    /// An end with this reply, if any, and no probe read.
    pub fn new(call: Position, ending: Ending, reply: Option<&str>) -> Self {
        let reply = reply.map_or(Content::Absent, |reply| Content::Present(reply.to_owned()));
        Self { call, ending, status: None, reply, after: Vec::new() }
    }
}

/// What one probe gave.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct StateReading {
    pub name: String,
    pub started: Timestamp,
    pub ended: Timestamp,
    /// Of the exact bytes.
    pub sha256: Content<Digest>,
    /// The same bytes, if they are short and UTF-8.
    pub content: Content<String>,
}

/// The end of a run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct RunEnd {
    /// The run did not stop by itself, and the next start sealed what it left. After `until`, each
    /// forwarded write is still in the log, but reads and results may be lost.
    pub killed: bool,
    /// The log holds every call that was forwarded before this time.
    pub until: Timestamp,
}
