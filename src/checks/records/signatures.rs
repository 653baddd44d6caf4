//! Whether each write has the signatures that the policy asks for.

use foldhash::{HashMap, HashSet};
use jiff::Timestamp;

use super::served::{SessionSignatures, SoundSignature};
use super::statement::Decision;
use super::{DENIAL_OVERRIDDEN, SIGNATURE_MISSING};
use crate::checks::Catalog;
use crate::checks::approvals::about;
use crate::finding::{Finding, Judgement};
use crate::policy::approvers::{Approvers, Order, Shortfall};
use crate::policy::{Access, Policy};
use crate::trail::{Attempt, Trail};
use crate::trust::{Purpose, Trust};

pub fn check(trail: &Trail, policy: &Policy, catalog: &Catalog<'_>, now: Timestamp, judgement: &mut Judgement) {
    let (approvers, served) = (&policy.approvers, SessionSignatures::of(trail, policy, now, judgement));
    if served.withheld {
        judgement.note("Some signatures on decisions are withheld, and so were not checked.");
    }
    let Some(keys) = approvers.keys() else {
        if !served.is_empty() {
            judgement.note(
                "Some decisions are signed. To learn and require by whom, list keys under [approvers] in a policy.",
            );
        }
        return;
    };
    let mut judged = HashSet::default();
    for attempt in &trail.attempts {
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
        let words = named(last_words(served.serving(attempt)), approvers);
        let (upheld, opposed): (Vec<_>, Vec<_>) =
            words.partition(|(signature, _)| signature.statement.decision == decision_on(attempt));
        upheld.iter().for_each(|(signature, name)| judgement.note(credit(trail, attempt, signature, name)));
        let names: Vec<_> = upheld.iter().map(|(_, name)| *name).collect();
        let Some(shortfall) = approvers.shortfall(tool, &names).filter(|_| required) else {
            for (denial, name) in opposed.iter().filter(|_| attempt.allowed) {
                judgement.note(format_args!("{} It was allowed all the same.", credit(trail, attempt, denial, name)));
            }
            continue;
        };
        judgement.add(match opposed.iter().rfind(|(_, name)| shortfall.admits(name)) {
            Some((denial, name)) => {
                about(trail, attempt, &DENIAL_OVERRIDDEN, &format!("was allowed after {name} signed its denial"))
                    .at(denial.entry)
            }
            None => missing(
                trail,
                attempt,
                &SignatureShortage::of(&served, attempt, keys, &names),
                &shortfall,
                approvers.order(),
            )
            .at(served.serving(attempt).iter().filter_map(|signature| signature.entry)),
        });
    }
}

pub fn decision_on(attempt: &Attempt) -> Decision {
    if attempt.allowed { Decision::Allow } else { Decision::Deny }
}

/// Each key's last signature, unless that cannot be confirmed.
pub fn last_words(signatures: &[SoundSignature]) -> impl Iterator<Item = &SoundSignature> {
    let last: HashMap<_, _> = signatures.iter().enumerate().map(|(place, signature)| (signature.key, place)).collect();
    let words = signatures.iter().enumerate().filter(move |(place, signature)| last.get(&signature.key) == Some(place));
    words.map(|(_, signature)| signature).filter(|signature| !signature.unconfirmed)
}

/// Those of approvers, each with the name that the policy gives them.
pub fn named<'a>(
    signatures: impl Iterator<Item = &'a SoundSignature>,
    approvers: &'a Approvers,
) -> impl Iterator<Item = (&'a SoundSignature, &'a str)> {
    signatures.filter_map(move |signature| Some((signature, approvers.name_of(signature.key, signature.judged_at)?)))
}

fn credit(trail: &Trail, attempt: &Attempt, signature: &SoundSignature, name: &str) -> String {
    let verb = if signature.statement.decision == Decision::Allow { "allow" } else { "denial" };
    let place = signature.entry.map_or("a decision file".to_owned(), |entry| entry.to_string());
    let order = match signature.recorded_first {
        true => String::new(),
        false => format!(" Only its own time, {:.0}, shows that it came first.", signature.statement.time),
    };
    let (key, tool, call) = (signature.key, &trail[attempt.tool], trail[attempt.call].entry);
    format!("{name} ({key}) signed the {verb} of {tool} (call in entry {call}, signature in {place}).{order}")
}

/// Why a write is short of signatures: the first of these that holds.
enum SignatureShortage {
    /// One that serves it cannot be confirmed.
    Unconfirmed,
    /// An approver signed, and nothing shows that this was before the decision.
    Late,
    /// These approvers signed, who are too few or not the right ones.
    Others(String),
    /// The last signer, and why they do not count.
    Stranger(String),
    Withheld,
    Unsigned,
}

impl SignatureShortage {
    fn of(served: &SessionSignatures, attempt: &Attempt, keys: &Trust, names: &[&str]) -> Self {
        let distrust =
            |signature: &SoundSignature| keys.name_of(signature.key, Purpose::Approval, signature.judged_at).err();
        let serving = served.serving(attempt);
        if serving.iter().any(|signature| signature.unconfirmed && distrust(signature).is_none()) {
            Self::Unconfirmed
        } else if served.unserving(attempt).iter().any(|signature| distrust(signature).is_none()) {
            Self::Late
        } else if !names.is_empty() {
            Self::Others(names.join(", "))
        } else if let Some((last, why)) = serving.last().and_then(|last| Some((last, distrust(last)?))) {
            Self::Stranger(format!("{}, which {why}", last.key))
        } else if served.withheld {
            Self::Withheld
        } else {
            Self::Unsigned
        }
    }
}

fn missing(
    trail: &Trail,
    attempt: &Attempt,
    lack: &SignatureShortage,
    needed: &Shortfall<'_>,
    order: Order,
) -> Finding {
    let message = match lack {
        SignatureShortage::Unconfirmed => {
            "was allowed under a signature, but its arguments, its prior state or a later signature is withheld or unknown".to_owned()
        }
        SignatureShortage::Late if order == Order::Recorded => format!("needs {needed}, and one was recorded only after the decision"),
        SignatureShortage::Late => format!("needs {needed}, and one is not shown to have come before the decision"),
        SignatureShortage::Others(names) => format!("needs {needed}, and was signed only by {names}"),
        SignatureShortage::Stranger(who) => format!("was allowed under the signature of {who}"),
        SignatureShortage::Withheld => format!("needs {needed}, and those in the bundle are withheld"),
        SignatureShortage::Unsigned => format!("needs {needed}, and has none"),
    };
    about(trail, attempt, &SIGNATURE_MISSING, &message)
}
