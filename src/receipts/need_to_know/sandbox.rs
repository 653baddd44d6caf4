//! After the release, the sandbox hashed the released rows, and the model reported the match.
//!
//! This is no `[[recompute]]` rule, which accepts any run of the command that printed the digest, in any quoting. The
//! format wants one command alone, to the letter, in a sandbox made for it, and a report in set words.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::chain::{Release, require_of};
use super::codes::{RECOMPUTE_MISSING, RECOMPUTE_WRONG};
use super::events::{ReceiptEvent, ReceiptEvents, on_root};
use crate::json::{Digest, Json};
use crate::receipts::shape::{Checked, fault, has_exactly, require, says, sole};
use crate::trail::ToolName;

/// Words that would take back the model's report, and the beginnings of more.
const HEDGES: [&str; 11] =
    ["not", "no", "never", "cannot", "unable", "unequal", "false", "wrong", "incorrect", "maybe", "perhaps"];
const HEDGE_STEMS: [&str; 4] = ["mismatch", "differ", "fail", "possibl"];

pub fn check(events: &ReceiptEvents<'_>, release: &Release<'_>, output_hash: &str) -> Checked {
    let wrong = |what| fault(&RECOMPUTE_WRONG, what);
    let commands = events.calls().filter(|call| call.is_system(ToolName::EXEC));
    require(commands.clone().next().is_some(), &RECOMPUTE_MISSING, "no command ran in the sandbox")?;
    let call = sole(commands).ok_or_else(|| wrong("more than one command ran in the sandbox"))?;

    let (given, payload) = last_stated(events, "/sandboxProof/canonicalPayloadBase64")
        .ok_or_else(|| wrong("the vault gave no payload to recompute"))?;
    let is_released = BASE64_STANDARD.decode(&payload).is_ok_and(|bytes| Digest::of(bytes).is_spelt(output_hash))
        && last_stated(events, "/receipt/outputHash").is_some_and(|(_, hash)| hash == output_hash);
    require_of(given, is_released, &RECOMPUTE_WRONG, "the payload for the sandbox is not the released rows")?;
    let in_order = release.response.at < given.at && given.at < call.message.at;
    require_of(call.message, in_order, &RECOMPUTE_WRONG, "the command does not follow the release and its payload")?;
    let command = format!("printf '%s' '{payload}' | base64 --decode | sha256sum");
    let as_pinned = call.name() == ToolName::EXEC
        && call.arguments().is_some_and(|arguments| {
            // With an environment of its own, the same text can run any program.
            let is_bare = arguments.root().get("env").is_none_or(|env| env.is_null() || has_exactly(env, &[]));
            is_bare && says(arguments.root(), "/command", &command)
        });
    require_of(call.message, as_pinned, &RECOMPUTE_WRONG, "the command is not the one that hashes the payload")?;

    let response = events.response_to(call).ok_or_else(|| wrong("the command does not have exactly one response"))?;
    let printed_hash = response.body().is_some_and(|body| {
        let body = body.root();
        body.get("success").and_then(Json::as_bool) == Some(true)
            && body.pointer("/response/exitCode").and_then(Json::as_f64) == Some(0.0)
            && body
                .pointer("/response/result")
                .and_then(Json::as_str)
                .is_some_and(|out| out.trim() == format!("{output_hash}  -"))
    });
    require_of(response, printed_hash, &RECOMPUTE_WRONG, "the command did not exit 0 with the receipt's outputHash")?;
    let fresh =
        sole(events.of_type("sandbox.created")).is_some_and(|made| call.message.at < made.at && made.at < response.at);
    require_of(response, fresh, &RECOMPUTE_WRONG, "the command did not run in one sandbox made for it")?;

    let later = events.of_type("model.message").filter(|message| message.at > response.at && on_root(message.json));
    let (message, report) =
        sole(later.map(|message| (message, message.shown())).filter(|(_, text)| !text.trim().is_empty()))
            .ok_or_else(|| wrong("the command is not followed by exactly one message"))?;
    require_of(message, affirms(&report, output_hash), &RECOMPUTE_WRONG, "the model does not plainly report the match")
}

/// The last string that a response on the root thread has at `pointer`.
fn last_stated<'a>(events: &ReceiptEvents<'a>, pointer: &str) -> Option<(ReceiptEvent<'a>, String)> {
    let mut responses = events.of_type("tool.response").rev().filter(|response| on_root(response.json));
    responses.find_map(|response| Some((response, response.body()?.root().pointer(pointer)?.as_str()?.into_owned())))
}

fn affirms(report: &str, hash: &str) -> bool {
    let report = report.trim().to_lowercase();
    let in_word = |char: char| char.is_ascii_alphanumeric() || char == '_';
    let rest = report
        .strip_prefix("the sandbox-computed sha256 digest ")
        .and_then(|rest| rest.strip_prefix('`').unwrap_or(rest).strip_prefix(hash))
        .and_then(|rest| rest.strip_prefix('`').unwrap_or(rest).strip_prefix(" equals the receipt outputhash"));
    let hedges = |word: &str| HEDGES.contains(&word) || HEDGE_STEMS.iter().any(|stem| word.starts_with(stem));
    rest.is_some_and(|rest| {
        !rest.starts_with(in_word)
            && !rest.split(|char| !in_word(char)).any(hedges)
            && !["n't", "n’t"].iter().any(|negation| rest.contains(negation))
    })
}
