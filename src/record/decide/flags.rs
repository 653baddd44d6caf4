//! Deciding on every waiting call from `--allow` and `--deny`.

use super::waiting::WaitingCall;
use crate::error::{Error, Result};
use crate::trueforge::Response;

/// Stands for every call. No call can be named by it, since an argument cannot hold a NUL.
pub const EVERY: &str = "\0";

/// Each list holds ids, `THREAD/ID`, or [`EVERY`].
pub struct Flags<'a> {
    pub allow: &'a [String],
    pub deny: &'a [String],
    /// What the model is told of a denial.
    pub reason: Option<&'a str>,
}

/// How one list speaks of one call. The greater of the two lists decides, and a tie is an error.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Mention {
    None,
    AmongAll,
    ByName,
}

impl Flags<'_> {
    /// One for each call, in their order.
    pub fn responses(&self, calls: &[WaitingCall]) -> Result<Vec<Response>> {
        for name in self.allow.iter().chain(self.deny).filter(|name| *name != EVERY) {
            match calls.iter().filter(|call| is_named(call, name)).count() {
                0 => return Err(Error::new(format_args!("no waiting call has the id \"{name}\""))),
                1 => {}
                _ => return Err(Error::new(format_args!("several calls have the id {name}")).hint("write THREAD/CALL")),
            }
        }
        calls.iter().map(|call| self.response(call)).collect()
    }

    fn response(&self, call: &WaitingCall) -> Result<Response> {
        match (mention(self.allow, call), mention(self.deny, call)) {
            (Mention::None, Mention::None) => Err(Error::new(format_args!("no flag decides the call {}", call.id))
                .hint("one post must settle all: name it too, or add --deny for the rest")),
            (allowed, denied) if allowed > denied => Ok(Response::Allow),
            (allowed, denied) if allowed < denied => Ok(Response::Deny(self.reason.map(String::from))),
            _ => Err(Error::new(format_args!("the call {} is both allowed and denied", call.id))),
        }
    }
}

fn mention(list: &[String], call: &WaitingCall) -> Mention {
    if list.iter().any(|name| is_named(call, name)) {
        Mention::ByName
    } else if list.iter().any(|name| name == EVERY) {
        Mention::AmongAll
    } else {
        Mention::None
    }
}

fn is_named(call: &WaitingCall, name: &str) -> bool {
    name == call.id || name == format!("{}/{}", call.thread, call.id)
}
