//! `proofmark decide`.

mod display;

use std::io::{self, BufRead, Write};
use std::path::PathBuf;
use std::time::Duration;

use super::record::{RecorderArgs, print_place};
use super::{console, keys};
use crate::error::{Context, Error, Result};
use crate::evidence::decisions;
use crate::files;
use crate::finding::Verdict;
use crate::phrases::counted;
use crate::policy::Policy;
use crate::record::decide::{Deciding, DecisionResults, EVERY, Flags, Remote, ShownCalls, Waiting, WaitingCall};
use crate::record::{bundle_path, lookup, waiting_place};
use crate::report::terminal::Escaped;
use crate::trueforge::Response;
use crate::trust::SigningKey;

#[derive(clap::Args)]
pub struct DecideArgs {
    /// The session: its id, the start of it, or its address
    session: String,
    /// Allow every waiting call, or with =CALL the one with that id (THREAD/CALL if ids repeat)
    #[arg(long, value_name = "CALL", num_args = 0..=1, require_equals = true, default_missing_value = EVERY)]
    allow: Vec<String>,
    /// Deny every waiting call, or with =CALL the one with that id
    #[arg(long, value_name = "CALL", num_args = 0..=1, require_equals = true, default_missing_value = EVERY)]
    deny: Vec<String>,
    /// Tell the model why its calls are denied
    #[arg(long, value_name = "TEXT", conflicts_with = "list")]
    reason: Option<String>,
    /// Answer a question that the agent asked beside the calls; give one for each, in order
    #[arg(long, value_name = "TEXT")]
    answer: Vec<String>,
    /// Only show what waits
    #[arg(long, conflicts_with_all = ["allow", "deny", "answer"])]
    list: bool,
    /// Decide in this turn, on an older branch [default: the newest turn]
    #[arg(long, value_name = "ID")]
    turn: Option<String>,
    /// Sign the decisions with this private key [default: the key that seals the bundle]
    #[arg(long, value_name = "FILE")]
    approver_key: Option<PathBuf>,
    /// Write the signed decisions to a small file for the recorder or the verifier, and keep no bundle
    #[arg(long, conflicts_with_all = ["probes", "trust"])]
    detach: bool,
    /// Write that file and post nothing, as each approver but the last does
    #[arg(long, conflicts_with_all = ["probes", "trust", "list", "answer", "reason", "policy"])]
    sign_only: bool,
    /// Post no allow that would lack a signature which this policy asks for
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// The bundle to write or extend, the decision file, or a folder for either [default: the current folder]
    #[arg(short, long, value_name = "FILE|DIR")]
    output: Option<PathBuf>,
    /// Wait at most this many seconds for the agent to stop, before and after the decisions
    #[arg(long, value_name = "SECONDS", default_value_t = 600)]
    wait: u32,
    #[command(flatten)]
    recorder: RecorderArgs,
}

impl DecideArgs {
    pub fn run(self) -> Result<Verdict> {
        let server = self.recorder.server.connect()?;
        let session = &lookup::resolve(&server, &self.session)?;
        let policy = self
            .policy
            .as_deref()
            .map(|path| Policy::load(path)?.with_decisions(&self.recorder.decisions))
            .transpose()?;
        let on_delay = &|| console::tell(format_args!("Waiting up to {} s for the agent to stop.", self.wait));
        let locks = keys::own_key_path().ok().map(|key| key.with_file_name("locks"));
        let patience = Duration::from_secs(self.wait.into());
        let remote = Remote { server: &server, session, patience, on_delay, locks: locks.as_deref() };
        if self.detach || self.sign_only {
            self.with_file(remote, policy.as_ref())
        } else {
            self.with_bundle(remote, policy.as_ref())
        }
    }

    fn with_bundle(&self, remote: Remote<'_>, policy: Option<&Policy>) -> Result<Verdict> {
        let context = self.recorder.load()?;
        context.inbox.read_all()?;
        let approver = self.approver_key.as_deref().map(keys::read).transpose()?;
        let approver = approver.as_ref().unwrap_or(&context.key);
        let path = bundle_path(self.output.as_deref(), false, remote.session)?;
        let deciding = Deciding { remote, recorder: &context.recorder(), path: &path, probes: &context.probes };
        let shown = deciding.look(self.turn.as_deref())?;
        let responses = self.decide(remote.session, &shown, policy, approver);
        if !matches!(responses, Ok(Some(_))) {
            let place = waiting_place(&path).unwrap_or_else(|| path.clone());
            console::tell(format_args!("The session so far is recorded in {}.", Escaped(place.display())));
        }
        let Some(responses) = responses? else { return Ok(Verdict::Pass) };
        let aftermath = deciding.settle(&shown, &responses, approver)?;
        conclude(&shown.waiting, &responses, aftermath, || print_place(&path))
    }

    fn with_file(&self, remote: Remote<'_>, policy: Option<&Policy>) -> Result<Verdict> {
        let approver = self.approver_key.as_deref().map_or_else(|| self.recorder.key.load_any(), keys::read)?;
        let place = bundle_path(self.output.as_deref(), false, remote.session)?;
        let shown = remote.look(self.turn.as_deref())?;
        let Some(responses) = self.decide(remote.session, &shown, policy, &approver)? else { return Ok(Verdict::Pass) };
        let mut path = PathBuf::new();
        let mut sign = || {
            let signed = remote.sign(&shown, &responses, &approver)?;
            let in_folder = |name: &str| {
                if self.output.as_ref() == Some(&place) { place.clone() } else { place.with_file_name(name) }
            };
            decisions::save(remote.session, &signed, in_folder).map(|saved| path = saved)
        };
        if self.sign_only {
            sign()?;
            console::tell(
                "Signed, and not posted: the calls still wait. Send this file to the last approver, and to the recorder.",
            );
            return console::print_line(path.display()).map(|()| Verdict::Pass);
        }
        let aftermath = remote.settle(&shown, &responses, sign)?;
        conclude(&shown.waiting, &responses, aftermath, || {
            console::tell("Give this file to `proofmark record` or `proofmark verify` with --decisions.");
            console::print_line(path.display())
        })
    }

    /// Shows what waits, and takes a response for each call. `None` if showing was all that was asked for.
    fn decide(
        &self,
        session: &str,
        shown: &ShownCalls,
        policy: Option<&Policy>,
        approver: &SigningKey,
    ) -> Result<Option<Vec<Response>>> {
        if shown.waiting.gated.is_empty() {
            let nothing = Error::new(format_args!("no call in session {session} waits for a decision"));
            let hint = "`proofmark sessions --waiting` lists those that do";
            return if self.list { console::print_line(nothing).map(|()| None) } else { Err(nothing.hint(hint)) };
        }
        console::print(|out| display::write_waiting(&shown.waiting, out))?;
        if self.list {
            return Ok(None);
        }
        let responses = self.responses(&shown.waiting).and_then(|responses| {
            policy.map_or(Ok(()), |policy| shown.meets(policy, &responses, approver.public())).map(|()| responses)
        });
        responses.map(Some).map_err(|error| error.within("nothing was posted"))
    }

    fn responses(&self, waiting: &Waiting) -> Result<Vec<Response>> {
        let mut lines = io::BufReader::new(files::decoded(io::stdin())).lines();
        let mut ask = |prompt: &str| {
            drop(write!(anstream::stderr(), "{} ", Escaped(prompt)));
            let ended = || {
                Error::new("the input ended before every call was settled").hint("in a script, pass --allow or --deny")
            };
            Ok(lines.next().ok_or_else(ended)?.context("cannot read the answer")?.trim().to_owned())
        };
        let scripted = !self.allow.is_empty() || !self.deny.is_empty();
        let mut responses = match scripted {
            true => Flags { allow: &self.allow, deny: &self.deny, reason: self.reason.as_deref() }
                .responses(&waiting.gated)?,
            false => (1..)
                .zip(&waiting.gated)
                .map(|(number, call)| self.by_asking(number, call, &mut ask))
                .collect::<Result<_>>()?,
        };
        let questions = if self.sign_only { 0 } else { waiting.questions.len() };
        if self.answer.len() > questions || (scripted && self.answer.len() < questions) {
            return Err(Error::new(format_args!("the agent asked {}", counted(questions, "question")))
                .hint("pass one --answer for each, since one post must settle all"));
        }
        for number in 0..questions {
            let given = self.answer.get(number).cloned();
            responses
                .push(Response::Text(given.map_or_else(|| ask(&format!("Answer to question {}:", number + 1)), Ok)?));
        }
        Ok(responses)
    }

    /// There is no default: an empty line asks again.
    fn by_asking(
        &self,
        number: usize,
        call: &WaitingCall,
        ask: &mut impl FnMut(&str) -> Result<String>,
    ) -> Result<Response> {
        loop {
            match ask(&format!("{number}. {}: allow or deny?", call.tool))?.to_lowercase().as_str() {
                "allow" | "a" | "yes" | "y" => return Ok(Response::Allow),
                "deny" | "d" | "no" | "n" => {
                    let asked = || (!self.sign_only).then(|| ask("Reason for the model (optional):").ok())?;
                    let reason = self.reason.clone().or_else(asked);
                    return Ok(Response::Deny(reason.filter(|reason| !reason.is_empty())));
                }
                _ => {}
            }
        }
    }
}

fn conclude(
    waiting: &Waiting,
    responses: &[Response],
    aftermath: DecisionResults,
    print_path: impl FnOnce() -> Result<()>,
) -> Result<Verdict> {
    console::print(|out| display::write_results(waiting, responses, &aftermath, out))?;
    print_path()?;
    if aftermath.waiting > 0 {
        console::tell(format_args!("Now waiting: {}. Run decide again.", counted(aftermath.waiting, "call")));
    }
    aftermath.shortfall.map_or(Ok(Verdict::Pass), |error| Err(error.within("the decisions were posted, but")))
}
