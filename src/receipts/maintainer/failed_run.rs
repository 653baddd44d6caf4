//! The receipt of a run that failed in the sandbox, with the prior and the corpus that it names.

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde_json::Value;

use super::answer::ModelAnswer;
use super::codes::{CLOCKS, CONTRADICTION, FILE_MISSING, LINK, MALFORMED, NOT_VERIFIED, OTHER_CANDIDATE};
use super::inputs::{Manifest, PriorRun, bound};
use super::{NO_SESSION, canonical, live, relay};
use crate::finding::{Check, Finding, Judgement};
use crate::json::Json;
use crate::receipts::beside::Beside;
use crate::receipts::shape::{Checked, Hex, fault, has_exactly, require, says, sole, time_in_id, typed};
use crate::receipts::{ReceiptError, policy};
use crate::verify::{Outcome, Terms};

const BLOCKED: &str = "SCAN_DID_NOT_COMPLETE: candidate verification blocked: ";

/// Each of a run's two turns has a minute. The rest allows for two clocks.
const RUN_LENGTH: SignedDuration = SignedDuration::from_mins(10);

#[derive(Deserialize)]
struct FailedRunReceipt {
    run: String,
    executed_at_utc: Timestamp,
    outcome: String,
    artifact_written: bool,
    corpus_manifest_sha256: Hex,
    governing_prior: String,
    governing_prior_sha256: Hex,
    judgment_session_id: String,
    relay_session_id: String,
    raw_model_response: String,
    raw_model_response_sha256: Hex,
    parsed_finding: Value,
    sandbox_response: String,
}

pub fn verify(terms: &Terms, root: Json<'_>, beside: &Beside, outcome: &mut Outcome) -> Result<(), ReceiptError> {
    let receipt: FailedRunReceipt = typed(root, &MALFORMED, "the receipt")?;
    outcome.session = Some(receipt.judgment_session_id.clone());
    outcome.ids = vec![("run", receipt.run.clone())];
    let raw = receipt.raw_model_response.as_bytes();
    require(Hex::of(raw) == receipt.raw_model_response_sha256, &LINK, "the model's answer does not have its hash")?;
    let (answer, parsed) = ModelAnswer::read(raw)?;
    require(
        parsed.root().to_value() == receipt.parsed_finding,
        &CONTRADICTION,
        "parsed_finding is not the model's answer",
    )?;
    require(!receipt.artifact_written, &CONTRADICTION, "it says that a failed run wrote an artifact")?;

    let judgement = &mut outcome.judgement;
    judgement.ran(Check::Integrity, []);
    judgement.add(receipt.relay(root).unwrap_or_else(|finding| *finding));
    policy::not_applied(&terms.policy, NO_SESSION, judgement);
    let sessions = [receipt.judgment_session_id.as_str(), &receipt.relay_session_id];
    let is_far = |time: Timestamp| time.duration_since(receipt.executed_at_utc).abs() > RUN_LENGTH;
    if let Some(time) = sessions.into_iter().filter_map(time_in_id).find(|time| is_far(*time)) {
        judgement.add(Finding::new(&CLOCKS, format_args!("one of its sessions was made at {time}")));
    }
    // Either file may be missing without the other.
    receipt.prior(&answer, beside).or_else(|stop| stop.record(judgement))?;
    receipt.corpus(&answer, beside, judgement).or_else(|stop| stop.record(judgement))?;
    let envelope = live::value_in(&receipt.sandbox_response);
    terms.live.iter().try_for_each(|server| live::confirm(server, sessions, raw, &envelope, judgement))
}

impl FailedRunReceipt {
    /// Why the candidate was not verified. The events are trimmed and in no order, so only the
    /// arguments and the envelope are judged.
    fn relay(&self, root: Json<'_>) -> Checked<Finding> {
        let events = root.list("relay_events");
        let response = sole(events.clone().filter(|event| says(*event, "/type", "tool.response")));
        let copied = response.is_some_and(|response| says(response, "/content", &self.sandbox_response));
        require(copied, &CONTRADICTION, "sandbox_response is not the relay's one response")?;
        let arguments = sole(events.flat_map(|event| event.list("tool_calls")))
            .filter(|call| says(*call, "/function/name", "exec") && says(*call, "/tool_info/name", "exec"))
            .and_then(|call| canonical::parse(call.pointer("/function/arguments")?.as_str()?.as_bytes()).ok())
            .map(|arguments| arguments.root().to_value())
            .filter(|arguments| arguments["command"] == relay::command())
            .ok_or_else(|| fault(&OTHER_CANDIDATE, "the relay did not run just the expected command"))?;

        let envelope = canonical::parse(self.sandbox_response.as_bytes()).ok();
        let exit = envelope.as_ref().and_then(|envelope| {
            let (envelope, response) = (envelope.root(), envelope.root().get("response")?);
            let closed =
                has_exactly(envelope, &["success", "response"]) && has_exactly(response, &["exitCode", "result"]);
            closed.then_some((
                envelope.get("success")?.as_bool()?,
                response.get("exitCode")?.as_f64()?,
                response.text("result")?,
            ))
        });
        let ran = exit.as_ref().is_some_and(|(success, code, _)| *success && *code == 0.0);
        let [earlier, current] = relay::exec_arguments().map(|expected| arguments != expected);
        let derived = [[earlier, !ran, false], [current, exit.is_none(), exit.is_some() && !ran]];
        let reasons = self.outcome.strip_prefix(BLOCKED).unwrap_or_default();
        let stated = ["EXEC_ARGUMENTS_MISMATCH", "EXEC_RESPONSE_SHAPE_UNEXPECTED", "SANDBOX_EXEC_NONZERO"]
            .map(|reason| reasons.split(',').any(|stated| stated.trim() == reason));
        require(
            !reasons.is_empty() && derived.contains(&stated),
            &CONTRADICTION,
            "its outcome is not what the relay's call and response give",
        )?;
        let why = match exit.filter(|_| !ran) {
            Some((_, code, output)) => format!("the sandbox's command exited {code}: {:.200}", output.trim()),
            None => format!("the harness gave {reasons:.200}"),
        };
        Ok(Finding::new(&NOT_VERIFIED, format_args!("the candidate was not verified, as {why}")))
    }

    fn prior(&self, answer: &ModelAnswer, beside: &Beside) -> Result<(), ReceiptError> {
        // The path is from the root of the project's repository.
        let path = self.governing_prior.as_str();
        let name = if beside.path_of(path).is_some() { path } else { path.rsplit('/').next().unwrap_or(path) };
        let prior = PriorRun::read(&bound(beside, name, &self.governing_prior_sha256)?, &self.corpus_manifest_sha256)?;
        require(
            says(prior.root(), "/run_identity", &self.run),
            &CONTRADICTION,
            "the prior was frozen for another run",
        )?;
        let frozen = prior.root().text("frozen_at_utc").and_then(|time| time.parse::<Timestamp>().ok());
        require(
            frozen.is_some_and(|time| time < self.executed_at_utc),
            &CONTRADICTION,
            "the prior was not frozen before the run",
        )?;
        prior.require_tool_surface(beside)?;
        Ok(answer.require_references(&prior)?)
    }

    fn corpus(&self, answer: &ModelAnswer, beside: &Beside, judgement: &mut Judgement) -> Result<(), ReceiptError> {
        // The receipt gives only a hash. A file of a common name that has another is some other run's.
        let own = format!("{}-corpus/", self.run.to_lowercase().replace(' ', "-"));
        let has_hash = |name: &str| {
            beside.read(name).is_ok_and(|bytes| bytes.map(Hex::of).as_ref() == Some(&self.corpus_manifest_sha256))
        };
        let places = [("corpus_manifest.json", "corpus/"), ("corpus/manifest.json", "corpus/"), ("manifest.json", "")];
        let usual = format!("{own}manifest.json");
        let (name, prefix) = places.into_iter().find(|(name, _)| has_hash(name)).unwrap_or((&usual, &own));
        let manifest = Manifest::read(&bound(beside, name, &self.corpus_manifest_sha256)?)?;
        answer.require_listed(&manifest)?;
        let corpus = manifest.corpus(beside, prefix).inspect_err(|stop| {
            if stop.is(&FILE_MISSING) {
                judgement.note("The quoted bytes were not checked, as that needs the corpus's files.");
            }
        })?;
        answer.require_quotations(&corpus)?;
        judgement.ran(Check::Values, []);
        Ok(())
    }
}
