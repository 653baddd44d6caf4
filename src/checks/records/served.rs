//! Which decision on the server each signature serves. It serves one, on its own call: the first that it came before.
//!
//! | The signature | Came before a decision if | That rests on |
//! |---|---|---|
//! | Any entry of the bundle | it stands before the decision's entry | the recorder |
//! | Delivered as a file, to the recorder or the verifier | the time that it states is not after the decision's | the approver |

use foldhash::{HashMap, HashSet};
use jiff::Timestamp;

use super::statement::{CallKey, Decision, Statement, Unreadable, arguments_digest, call_key};
use super::{SIGNATURE_INVALID, SIGNED_FOR_OTHER, STATEMENT_UNKNOWN};
use crate::finding::{Finding, Judgement};
use crate::json::Digest;
use crate::policy::Policy;
use crate::policy::approvers::{Approvers, Order};
use crate::trail::{Attempt, Record, RecordBody, SignedDecision, StepId, Trail};
use crate::trust::{self, PublicKey, Purpose, SignatureError};

/// A sound signature that agrees with the evidence as far as that can be seen.
pub struct SoundSignature {
    /// `None` for one that the verifier was given.
    pub entry: Option<u32>,
    pub key: PublicKey,
    /// When its key must be valid: when it was first time-stamped, or else now.
    pub judged_at: Timestamp,
    pub statement: Statement,
    delivered: bool,
    /// Something that it covers is withheld, or a signature that may have taken it back.
    pub unconfirmed: bool,
    /// The recorder had it before it saw the decision.
    pub recorded_first: bool,
}

/// The signatures of one session.
#[derive(Default)]
pub struct SessionSignatures {
    /// By decision, oldest first.
    by_decision: HashMap<StepId, Vec<SoundSignature>>,
    /// By call, those that came before none of its decisions.
    unserving: HashMap<StepId, Vec<SoundSignature>>,
    /// Some are withheld.
    pub withheld: bool,
}

impl SessionSignatures {
    /// Reports the signatures that are unsound, or say something else than the evidence.
    pub fn of(trail: &Trail, policy: &Policy, now: Timestamp, judgement: &mut Judgement) -> Self {
        let (approvers, given) = (&policy.approvers, policy.approvers.delivered.of(trail.session.as_deref()));
        if given.is_empty() && trail.signed_decisions().next().is_none() {
            return Self::default();
        }
        let asked = trail.attempts.iter().filter(|attempt| attempt.request.is_some());
        let calls = asked.map(|attempt| (call_key(trail, attempt), attempt)).collect();
        let (state, used, sound, unread) = Default::default();
        let mut reader = Reader { trail, approvers, now, judgement, calls, state, used, sound, unread };
        for record in &trail.records {
            match &record.body {
                RecordBody::Probe(probe) => drop(reader.state.insert(&probe.name, probe.sha256.clone().present())),
                RecordBody::Decision(Some(signed)) => reader.take(signed, Some(record.entry)),
                RecordBody::Decision(None) => reader.unread.add(Some(record.entry), may_be_delivered(record)),
                _ => {}
            }
        }
        given.iter().for_each(|signed| reader.take(signed, None));
        let withheld = trail.signed_decisions().any(|(_, signed)| signed.is_none());
        Self { withheld, ..reader.serve() }
    }

    /// Those that serve this attempt's decision.
    pub fn serving(&self, attempt: &Attempt) -> &[SoundSignature] {
        attempt.decision.and_then(|decision| self.by_decision.get(&decision)).map_or(&[], Vec::as_slice)
    }

    /// Those on this attempt's call that serve no decision: they came too late, or it still waits.
    pub fn unserving(&self, attempt: &Attempt) -> &[SoundSignature] {
        self.unserving.get(&attempt.call).map_or(&[], Vec::as_slice)
    }

    pub fn is_empty(&self) -> bool {
        self.by_decision.is_empty()
    }
}

/// The mark of a delivered signature is the only member that an `approval` entry has besides its two halves.
fn may_be_delivered(record: &Record) -> bool {
    record.value.withheld.iter().any(|part| part == "/*") || record.value.json.contains(r#""delivered""#)
}

/// The signatures that are withheld or of a later version. Each may be some approver's last word.
#[derive(Default)]
struct UnreadSignatures {
    entries: Vec<u32>,
    /// The last of those that may bear on an earlier decision.
    last_delivered: Option<u32>,
}

impl UnreadSignatures {
    fn add(&mut self, entry: Option<u32>, delivered: bool) {
        self.entries.extend(entry);
        if delivered {
            self.last_delivered = self.last_delivered.max(Some(entry.unwrap_or(u32::MAX)));
        }
    }

    /// `called` and `decided` are the entries of the call and of the decision.
    fn may_overrule(&self, signature: &SoundSignature, called: u32, decided: u32) -> bool {
        let last_before = self.entries[..self.entries.partition_point(|entry| *entry < decided)].last().copied();
        // A file's place in the bundle says nothing of when it was signed.
        let signed_after = signature.entry.filter(|_| !signature.delivered).unwrap_or(called);
        last_before > Some(signed_after) || self.last_delivered > Some(called)
    }
}

struct Reader<'r> {
    trail: &'r Trail,
    approvers: &'r Approvers,
    now: Timestamp,
    judgement: &'r mut Judgement,
    calls: HashMap<CallKey<'r>, &'r Attempt>,
    /// The latest digest from each probe; `None` where it is withheld.
    state: HashMap<&'r str, Option<String>>,
    used: HashSet<(PublicKey, Digest)>,
    /// By call, in entry order.
    sound: HashMap<StepId, Vec<SoundSignature>>,
    unread: UnreadSignatures,
}

impl Reader<'_> {
    fn take(&mut self, signed: &SignedDecision, entry: Option<u32>) {
        let key = match trust::signer_of(&signed.signature, Purpose::Approval, signed.statement.as_bytes()) {
            Ok(key) => key,
            Err(why @ SignatureError::OtherAlgorithm(_)) => {
                return self.judgement.note(format_args!("The signature on a decision was not checked: {why}."));
            }
            Err(why) => {
                let message = format!("the signature on a decision is bad: {why}");
                return self.judgement.add(Finding::new(&SIGNATURE_INVALID, message).at(entry));
            }
        };
        // Anyone can sign a file and hand it in, so a stranger's accuses nobody.
        let delivered = signed.delivered;
        let judged_at = signed.stamped.map_or(self.now, |stamped| stamped.min(self.now));
        let is_heard = !delivered || self.approvers.name_of(key, judged_at).is_some();
        let statement = match Statement::parse(&signed.statement) {
            Ok(statement) => statement,
            Err(_) if !is_heard => return,
            Err(Unreadable::Later(novelty)) => {
                self.unread.add(entry, delivered);
                let message = format!("a decision that {key} signed {novelty}, and needs a later Proofmark");
                return self.judgement.add(Finding::new(&STATEMENT_UNKNOWN, message).at(entry));
            }
            Err(Unreadable::Malformed(why)) => {
                let message = format!("a signed decision is malformed: {why}");
                return self.judgement.add(Finding::new(&SIGNATURE_INVALID, message).at(entry));
            }
        };
        let attempt = self.calls.get(&statement.call_key()).copied();
        let confirmed = match attempt {
            Some(attempt) => self.confirm(attempt, &statement, delivered).map(|confirmed| (attempt.call, confirmed)),
            // The bundle may be older than the file.
            None if delivered => {
                return self
                    .judgement
                    .note(format_args!("{key} signed a decision on a call that this evidence lacks."));
            }
            None => Err("a call that never asked for approval here"),
        };
        match confirmed {
            // A copy of a signature is the same signature.
            Ok(_) if !self.used.insert((key, Digest::of(&signed.statement))) => {}
            Ok((call, confirmed)) => {
                let signature = SoundSignature {
                    entry,
                    key,
                    judged_at,
                    statement,
                    delivered,
                    unconfirmed: !confirmed,
                    recorded_first: false,
                };
                self.sound.entry(call).or_default().push(signature);
            }
            Err(_) if !is_heard => {}
            Err(other) => {
                let entries = entry.into_iter().chain(attempt.map(|attempt| self.trail[attempt.call].entry));
                self.judgement.add(
                    Finding::new(&SIGNED_FOR_OTHER, format_args!("{key} signed a decision for {other}")).at(entries),
                );
            }
        }
    }

    /// Whether all that the statement says could be compared, or else what it was signed for instead.
    fn confirm(&self, attempt: &Attempt, statement: &Statement, delivered: bool) -> Result<bool, &'static str> {
        if self.trail.session.as_ref() != Some(&statement.session) {
            return Err("another session");
        }
        if self.trail[attempt.tool].to_string() != statement.tool {
            return Err("another tool than was called");
        }
        let arguments = arguments_digest(self.trail, attempt);
        if arguments.as_ref().is_some_and(|digest| *digest != statement.arguments) {
            return Err("other arguments than the call has");
        }
        // A file has no place among the readings.
        if delivered {
            return Ok(arguments.is_some() && statement.state.is_empty());
        }
        statement.state.iter().try_fold(arguments.is_some(), |confirmed, (probe, signed)| {
            match self.state.get(probe.as_str()) {
                Some(Some(read)) if read == signed => Ok(confirmed),
                Some(None) => Ok(false),
                _ => Err("another prior state than the probes read"),
            }
        })
    }

    fn serve(self) -> SessionSignatures {
        let Self { trail, approvers, sound: mut unserving, unread, .. } = self;
        let mut decisions: Vec<_> =
            trail.attempts.iter().filter_map(|attempt| Some((attempt.decision?, attempt.call))).collect();
        decisions.sort_unstable();
        decisions.dedup();
        let mut by_decision = HashMap::default();
        for (decision, call) in decisions {
            let Some(waiting) = unserving.get_mut(&call) else { continue };
            let (decided, time) = (trail[decision].entry, trail[decision].time);
            let is_recorded_first = |signature: &SoundSignature| signature.entry.is_some_and(|entry| entry < decided);
            let says_so = |signature: &SoundSignature| {
                let is_believed = approvers.order() == Order::Stated || signature.statement.decision == Decision::Deny;
                signature.delivered
                    && is_believed
                    && time.is_some_and(|time| signature.statement.time.as_millisecond() <= time.millis())
            };
            let mut serving: Vec<_> =
                waiting.extract_if(.., |signature| is_recorded_first(signature) || says_so(signature)).collect();
            for signature in &mut serving {
                signature.recorded_first = is_recorded_first(signature);
                signature.unconfirmed |= unread.may_overrule(signature, trail[call].entry, decided);
            }
            if !serving.is_empty() {
                by_decision.insert(decision, in_signing_order(serving));
            }
        }
        let unserving = unserving.into_iter().map(|(call, signatures)| (call, in_signing_order(signatures))).collect();
        SessionSignatures { by_decision, unserving, withheld: false }
    }
}

/// Files arrive in any order, and state whole seconds. Of two opposite words within one, neither is known to be the last.
fn in_signing_order(mut signatures: Vec<SoundSignature>) -> Vec<SoundSignature> {
    if signatures.iter().all(|signature| !signature.delivered) {
        return signatures;
    }
    signatures.sort_by_key(|signature| signature.statement.time);
    let word = |signature: &SoundSignature| (signature.key, signature.statement.time.as_second());
    let mut decisions = HashMap::<_, HashSet<bool>>::default();
    for signature in &signatures {
        decisions.entry(word(signature)).or_default().insert(signature.statement.decision == Decision::Allow);
    }
    for signature in &mut signatures {
        signature.unconfirmed |= decisions.get(&word(signature)).is_some_and(|decisions| decisions.len() > 1);
    }
    signatures
}
