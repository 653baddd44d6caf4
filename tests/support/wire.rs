//! What went over the wire to made-up connectors, and the log that a witness would keep of it.

use jiff::{SignedDuration, Timestamp};
use proofmark::internals::witness::{
    CallResult, Ending, McpSession, MemoryLog, Refusal, RunEnd, ToolCall, ToolPage, WitnessRecord,
};
use serde_json::{Value, json};

use super::KEY;

/// Each file's name and bytes.
pub type Files = Vec<(String, Vec<u8>)>;

/// Times are by the server's clock, and may be given in any order.
#[derive(Debug, Clone, Default)]
pub struct Wire {
    /// How far the witness's clock is ahead of the server's.
    pub ahead: SignedDuration,
    happenings: Vec<(Timestamp, Happening)>,
    issued: Vec<String>,
}

#[derive(Debug, Clone)]
enum Happening {
    Logged(Box<WitnessRecord>),
    Call(Box<(ToolCall, Option<CallResult>)>),
    NewSegment,
    /// Until this time.
    Down(Timestamp),
}

/// How a call ends.
#[derive(Debug, Clone)]
pub enum Answer {
    /// A result with this text.
    Text(String),
    /// This JSON-RPC result.
    Result(Value),
    /// A result with `isError`.
    ToolError,
    /// A JSON-RPC error that makes TrueForge connect anew and send the call again.
    SessionLost,
    NotFound,
    BadRequest,
    Refused,
    /// The witness's ping found that the server had ended the session.
    RefusedForSession,
    /// The caller went away first.
    None,
}

pub fn text(text: &str) -> Answer {
    Answer::Text(text.to_owned())
}

impl Wire {
    /// Issues an MCP session id.
    pub fn open(&mut self, at: Timestamp, server: &str) -> String {
        let session = format!("pmw-test-{}", self.happenings.len());
        self.issue(at, server, &session);
        session
    }

    pub fn issue(&mut self, at: Timestamp, server: &str, session: &str) {
        self.log(at, WitnessRecord::Session(McpSession { server: server.to_owned(), session: session.to_owned() }));
        self.issued.push(session.to_owned());
    }

    pub fn has_issued(&self, session: &str) -> bool {
        self.issued.iter().any(|issued| issued == session)
    }

    /// One page of several, with no tools.
    pub fn list_page(&mut self, at: Timestamp, server: &str, session: &str) {
        let (server, session) = (server.to_owned(), Some(session.to_owned()));
        self.log(at, WitnessRecord::Tools(ToolPage { server, session, partial: true, tools: "[]".into() }));
    }

    pub fn list(&mut self, at: Timestamp, server: &str, session: &str, tools: &Value) {
        let (server, session) = (server.to_owned(), Some(session.to_owned()));
        self.log(at, WitnessRecord::Tools(ToolPage { server, session, partial: false, tools: tools.to_string() }));
    }

    /// A call to `server/tool` with this text for its arguments.
    pub fn call(&mut self, at: Timestamp, session: &str, tool: &str, arguments: &str, answer: Answer) {
        let (server, tool) = tool.split_once('/').unwrap();
        let refused = match answer {
            Answer::Refused => Some(Refusal::NotApproved),
            Answer::RefusedForSession => Some(Refusal::UnknownSession),
            _ => None,
        };
        let call = ToolCall { refused, ..ToolCall::new(server, Some(session), tool, arguments, true) };
        let end = |ending, reply: Option<Value>| {
            let nowhere = proofmark::internals::witness::Position { segment: 0, entry: 0 };
            Some(CallResult::new(nowhere, ending, reply.map(|reply| reply.to_string()).as_deref()))
        };
        let http_error = |status| end(Ending::HttpError, None).map(|end| CallResult { status: Some(status), ..end });
        let result = match answer {
            Answer::Text(text) => end(Ending::Result, Some(json!({"content": [{"type": "text", "text": text}]}))),
            Answer::Result(result) => end(Ending::Result, Some(result)),
            Answer::ToolError => end(Ending::ToolError, Some(json!({"content": [], "isError": true}))),
            Answer::SessionLost => end(Ending::RpcError, Some(json!({"code": -32000, "message": "session expired"}))),
            Answer::NotFound => http_error(404),
            Answer::BadRequest => http_error(400),
            Answer::Refused | Answer::RefusedForSession => None,
            Answer::None => end(Ending::Unanswered, None),
        };
        self.happenings.push((at, Happening::Call(Box::new((call, result)))));
    }

    /// The latest call, to add to.
    pub fn last_call(&mut self) -> &mut (ToolCall, Option<CallResult>) {
        let calls = self.happenings.iter_mut().filter_map(|(_, happening)| match happening {
            Happening::Call(call) => Some(&mut **call),
            _ => None,
        });
        calls.last().unwrap()
    }

    pub fn new_segment(&mut self, at: Timestamp) {
        self.happenings.push((at, Happening::NewSegment));
    }

    pub fn down(&mut self, from: Timestamp, until: Timestamp) {
        self.happenings.push((from, Happening::Down(until)));
    }

    fn log(&mut self, at: Timestamp, record: WitnessRecord) {
        self.happenings.push((at, Happening::Logged(Box::new(record))));
    }

    /// The log of a witness that stood before these connectors between two times.
    pub fn files(&self, connectors: &[&str], from: Timestamp, until: Timestamp) -> Files {
        let mut log = MemoryLog::start(&KEY, connectors, from + self.ahead).unwrap();
        let mut happenings = self.happenings.clone();
        happenings.sort_by_key(|(at, _)| *at);
        for (at, happening) in happenings.into_iter().filter(|(at, _)| *at <= until) {
            let at = at + self.ahead;
            match happening {
                Happening::Logged(record) => drop(log.push(at, &record).unwrap()),
                Happening::Call(call) => {
                    let (call, result) = *call;
                    let call = log.push(at, &WitnessRecord::Call(call)).unwrap();
                    result.map(|result| log.push(at, &WitnessRecord::Result(CallResult { call, ..result })).unwrap());
                }
                Happening::NewSegment => log.rotate(at).unwrap(),
                Happening::Down(back) => log.restart(RunEnd { killed: false, until: at }, back + self.ahead).unwrap(),
            }
        }
        log.stop(until + self.ahead).unwrap()
    }
}
