//! Signed decisions. A signature serves the first decision on its own call that follows it, and no other.

use std::collections::VecDeque;

use foldhash::{HashMap, HashSet};
use jiff::Timestamp;

use super::statement::{Decision, Statement, Unreadable, arguments_digest, call_key};
use super::{DENIAL_OVERRIDDEN, SIGNATURE_INVALID, SIGNATURE_MISSING, SIGNED_FOR_OTHER, STATEMENT_UNKNOWN};
use crate::checks::Catalog;
use crate::checks::approvals::about;
use crate::finding::{Finding, Judgement};
use crate::json::Digest;
use crate::policy::Access;
use crate::policy::approvers::Approvers;
use crate::trail::{Attempt, Body, SignedDecision, StepId, Trail};
use crate::trust::{self, PublicKey, Purpose, Trust};

/// A sound signature that agrees with the evidence as far as that can be seen.
struct Signature {
    entry: u32,
    key: PublicKey,
    statement: Statement,
    /// Something that it covers is withheld, or a signature that may have taken it back.
    unconfirmed: bool,
}

pub fn check(trail: &Trail, approvers: &Approvers, catalog: &Catalog<'_>, now: Timestamp, judgement: &mut Judgement) {
    if trail.signed_decisions().next().is_none() && approvers.keys().is_none() {
        return;
    }
    let withheld = trail.signed_decisions().filter(|(_, signed)| signed.is_none());
    let withheld: Vec<_> = withheld.map(|(record, _)| record.entry).collect();
    let (sound, unread) = sound_signatures(trail, judgement);
    let served = served(trail, sound, &unread);
    let Some(keys) = approvers.keys() else {
        if served.values().any(|signatures| !signatures.is_empty()) {
            judgement.note(
                "Some decisions are signed. To learn and require by whom, list keys under [approvers] in a policy.",
            );
        }
        if !withheld.is_empty() {
            judgement.note("Some signatures on decisions are withheld, and so were not checked.");
        }
        return;
    };
    let mut judged = HashSet::default();
    for attempt in &trail.attempts {
        let signatures = attempt.decision.and_then(|decision| served.get(&decision)).map_or(&[][..], Vec::as_slice);
        let tool = &trail[attempt.tool];
        // A write with no allow at all has its finding already.
        let is_approved_write =
            (attempt.allowed || attempt.standing.is_some()) && catalog.access(attempt) != Access::Read;
        let required =
            attempt.fate.may_have_run() && (approvers.names(tool) || (is_approved_write && approvers.requires(tool)));
        // An allow that was resumed has several attempts.
        if !judged.insert((attempt.call, attempt.decision, required)) {
            continue;
        }
        let decision = if attempt.allowed { Decision::Allow } else { Decision::Deny };
        let named = approved(signatures, keys, now);
        let upheld: Vec<_> = named.clone().filter(|(signature, _)| signature.statement.decision == decision).collect();
        for (signature, name) in &upheld {
            let verb = if attempt.allowed { "allow" } else { "denial" };
            judgement.note(format_args!(
                "{name} ({}) signed the {verb} of {tool} (call in entry {}, signature in {}).",
                signature.key, trail[attempt.call].entry, signature.entry
            ));
        }
        if required && upheld.is_empty() {
            judgement.add(match named.last() {
                Some((denial, name)) => {
                    about(trail, attempt, &DENIAL_OVERRIDDEN, &format!("was allowed after {name} signed its denial"))
                        .at([denial.entry])
                }
                None => about(trail, attempt, &SIGNATURE_MISSING, &why_missing(signatures, keys, now, &withheld))
                    .at(signatures.iter().map(|signature| signature.entry)),
            });
        }
    }
}

/// Each approver's last word, under the name that the policy gives them.
fn approved<'a>(
    signatures: &'a [Signature],
    keys: &'a Trust,
    now: Timestamp,
) -> impl Iterator<Item = (&'a Signature, &'a str)> + Clone {
    let last: HashMap<_, _> = signatures.iter().map(|signature| (signature.key, signature.entry)).collect();
    signatures
        .iter()
        .filter(move |signature| !signature.unconfirmed && last.get(&signature.key) == Some(&signature.entry))
        .filter_map(move |signature| Some((signature, keys.name_of(signature.key, Purpose::Approval, now).ok()?)))
}

fn why_missing(signatures: &[Signature], keys: &Trust, now: Timestamp, withheld: &[u32]) -> String {
    match signatures.last().map(|last| (last.key, keys.name_of(last.key, Purpose::Approval, now))) {
        Some((key, Err(why))) => format!("was allowed under the signature of {key}, which {why}"),
        Some(_) => "was allowed under a signature, but its arguments, its prior state or a later signature is withheld or unknown"
            .to_owned(),
        None if !withheld.is_empty() => {
            "needs an approver's signature, and those in the bundle are withheld".to_owned()
        }
        None => "needs an approver's signature, and has none".to_owned(),
    }
}

/// Hands each signature to the decision that it serves. `unread` has the entries of those that cannot be read.
fn served(
    trail: &Trail,
    mut waiting: HashMap<StepId, VecDeque<Signature>>,
    unread: &[u32],
) -> HashMap<StepId, Vec<Signature>> {
    let mut decisions: Vec<_> =
        trail.attempts.iter().filter_map(|attempt| Some((attempt.decision?, attempt.call))).collect();
    decisions.sort_unstable();
    decisions.dedup();
    let take = |(decision, call): (StepId, StepId)| {
        let queue = waiting.get_mut(&call)?;
        let decided = trail[decision].entry;
        let earlier = queue.partition_point(|signature| signature.entry < decided);
        // Anyone can withhold a part, so one that is hidden may be the approver's last word.
        let hidden = unread[..unread.partition_point(|entry| *entry < decided)].last();
        let doubted = |signature: Signature| Signature {
            unconfirmed: signature.unconfirmed || hidden > Some(&signature.entry),
            ..signature
        };
        Some((decision, queue.drain(..earlier).map(doubted).collect()))
    };
    decisions.into_iter().filter_map(take).collect()
}

/// By call, in entry order. Reports those that are unsound or say something else than the evidence.
/// Also gives the entries of those that are withheld, or of a later version.
fn sound_signatures(trail: &Trail, judgement: &mut Judgement) -> (HashMap<StepId, VecDeque<Signature>>, Vec<u32>) {
    let calls: HashMap<_, _> = trail
        .attempts
        .iter()
        .filter(|attempt| attempt.request.is_some())
        .map(|attempt| (call_key(trail, attempt), attempt))
        .collect();
    let mut state = State::default();
    let mut used = HashSet::default();
    let mut signatures = HashMap::<_, VecDeque<_>>::default();
    let mut unread = Vec::new();
    for record in &trail.records {
        let signed = match &record.body {
            Body::Probe(probe) => {
                state.insert(probe.name.clone(), probe.sha256.clone().present());
                continue;
            }
            Body::Decision(Some(signed)) => signed,
            Body::Decision(None) => {
                unread.push(record.entry);
                continue;
            }
            _ => continue,
        };
        let (key, statement) = match open(signed) {
            Ok(opened) => opened,
            Err(finding) => {
                unread.extend((finding.code == &STATEMENT_UNKNOWN).then_some(record.entry));
                judgement.add(finding.at([record.entry]));
                continue;
            }
        };
        let attempt = calls.get(&statement.call_key()).copied();
        match attempt
            .ok_or("a call that never asked for approval here")
            .and_then(|attempt| confirm(trail, attempt, &statement, &state).map(|confirmed| (attempt.call, confirmed)))
        {
            // A copy of a signature is the same signature.
            Ok(_) if !used.insert((key, Digest::of(&signed.statement))) => {}
            Ok((call, confirmed)) => {
                let signature = Signature { entry: record.entry, key, statement, unconfirmed: !confirmed };
                signatures.entry(call).or_default().push_back(signature);
            }
            Err(other) => judgement.add(
                Finding::new(&SIGNED_FOR_OTHER, format_args!("{key} signed a decision for {other}"))
                    .at([record.entry].into_iter().chain(attempt.map(|attempt| trail[attempt.call].entry))),
            ),
        }
    }
    (signatures, unread)
}

/// The latest digest from each probe; `None` where it is withheld.
type State = HashMap<String, Option<String>>;

fn open(signed: &SignedDecision) -> Result<(PublicKey, Statement), Box<Finding>> {
    let key = trust::signer_of(&signed.signature, Purpose::Approval, signed.statement.as_bytes())
        .map_err(|why| Finding::new(&SIGNATURE_INVALID, format_args!("the signature on a decision is bad: {why}")))?;
    let statement = Statement::parse(&signed.statement).map_err(|why| match why {
        Unreadable::Later(novelty) => Finding::new(
            &STATEMENT_UNKNOWN,
            format_args!("a decision that {key} signed {novelty}, and needs a later Proofmark"),
        ),
        Unreadable::Malformed(why) => {
            Finding::new(&SIGNATURE_INVALID, format_args!("a signed decision is malformed: {why}"))
        }
    })?;
    Ok((key, statement))
}

/// Whether all that the statement says could be compared, or else what it was signed for instead.
fn confirm(trail: &Trail, attempt: &Attempt, statement: &Statement, state: &State) -> Result<bool, &'static str> {
    if trail.session.as_ref() != Some(&statement.session) {
        return Err("another session");
    }
    if trail[attempt.tool].to_string() != statement.tool {
        return Err("another tool than was called");
    }
    let arguments = arguments_digest(trail, attempt);
    if arguments.as_ref().is_some_and(|digest| *digest != statement.arguments) {
        return Err("other arguments than the call has");
    }
    statement.state.iter().try_fold(arguments.is_some(), |confirmed, (probe, signed)| match state.get(probe) {
        Some(Some(read)) if read == signed => Ok(confirmed),
        Some(None) => Ok(false),
        _ => Err("another prior state than the probes read"),
    })
}

/// Every key that signed a decision on this call. `None` if some signature cannot be read, and so could be anyone's.
pub fn signers_of(trail: &Trail, attempt: &Attempt) -> Option<Vec<PublicKey>> {
    let mut keys = Vec::new();
    for (_, signed) in trail.signed_decisions() {
        let (key, statement) = open(signed?).ok()?;
        keys.extend((statement.call_key() == call_key(trail, attempt)).then_some(key));
    }
    Some(keys)
}
