//! Holding a record to an earlier copy of itself. Values in, findings out.
//!
//! An entry's hash covers all entries before it and none of their content. So a bundle that has the
//! earlier head among its entries holds the whole earlier bundle, however either is redacted.

use foldhash::{HashMap, HashSet};
use jiff::Timestamp;

use super::codes::{RECORD_DROPPED, RECORD_REWRITTEN, SESSION_ANEW};
use super::statement::Scope;
use crate::bundle::Head;
use crate::finding::{Check, Finding, Judgement};
use crate::phrases::counted;

/// A session that the earlier record accounts for.
#[derive(Debug, Clone)]
pub struct EarlierSession {
    pub session: String,
    /// `None` if the recorder had stated that it could not read it.
    pub head: Option<Head>,
    /// When it was last active, where that is known.
    pub active: Option<Timestamp>,
}

/// The earlier record's evidence that is no session's bundle.
#[derive(Debug, Clone)]
pub struct EarlierFile {
    pub name: String,
    /// The later record has all of it.
    pub is_kept: bool,
    /// When it was sealed, if it is a segment of a witness's log and the later record has no version of it.
    pub sealed: Option<Timestamp>,
}

/// A bundle of the later record.
#[derive(Debug, Clone)]
pub struct LaterBundle {
    pub session: String,
    pub head: Head,
    /// Those of the earlier heads that are among its entries.
    pub passes_through: Vec<Head>,
}

/// `scopes` are the later record's statements that are believed.
pub fn check(
    earlier: &[EarlierSession],
    other_files: &[EarlierFile],
    later: &[LaterBundle],
    scopes: &[Scope],
) -> Judgement {
    let mut by_session = HashMap::<&str, Vec<&LaterBundle>>::default();
    later.iter().for_each(|bundle| by_session.entry(&bundle.session).or_default().push(bundle));
    let stated: HashSet<_> = scopes.iter().flat_map(|scope| scope.sessions.keys()).collect();
    // With several statements, only what all of them have pruned is excused.
    let starts = scopes.iter().map(|scope| scope.starts).min().flatten();
    let is_old = |time: Option<Timestamp>| time.zip(starts).is_some_and(|(time, starts)| time < starts);
    let (mut findings, mut grown, mut pruned) = (Vec::new(), 0, 0);
    for EarlierSession { session, head, active } in earlier {
        let bundles = by_session.get(&**session).map_or(&[][..], Vec::as_slice);
        let carrier = head.and_then(|head| bundles.iter().find(|bundle| bundle.passes_through.contains(&head)));
        let is_in_later = !bundles.is_empty() || stated.contains(session);
        if carrier.is_some() || (head.is_none() && is_in_later) {
            grown += usize::from(carrier.is_some_and(|bundle| Some(bundle.head) != *head));
        } else if !is_old(*active) {
            findings.push(loss(session, *head, bundles));
        } else if is_in_later {
            findings.push(begun_again(session));
        } else {
            pruned += 1;
        }
    }
    let (pruned_segments, lost): (Vec<_>, Vec<_>) =
        other_files.iter().filter(|file| !file.is_kept).partition(|file| is_old(file.sealed));
    findings.extend(lost.into_iter().map(|EarlierFile { name, .. }| {
        Finding::new(&RECORD_DROPPED, format_args!("this record lacks all or part of {name}"))
    }));
    let mut judgement = Judgement::default();
    if findings.is_empty() {
        let pruned =
            starts.filter(|_| pruned > 0).map(|starts| format!(", and {pruned} from before {starts:.0} were pruned"));
        judgement.note(format_args!(
            "Nothing of the earlier record's {} was dropped or rewritten: {grown} grew{}.",
            counted(earlier.len(), "session"),
            pruned.unwrap_or_default()
        ));
    }
    if !pruned_segments.is_empty() {
        let segments = counted(pruned_segments.len(), "segment");
        judgement.note(format_args!("It no longer has {segments} of a witness's log, from before it now starts."));
    }
    judgement.ran(Check::Completeness, findings);
    judgement
}

/// A session that is used again after it was pruned gets a new chain, and so would one that was rewritten.
fn begun_again(session: &str) -> Finding {
    let what = "was old enough to be pruned, and is in this record without the entries that it had";
    Finding::new(&SESSION_ANEW, format_args!("session {session:.100} {what}"))
        .advise("Compare its turns in the two records with `proofmark show`, and accept this finding if they agree.")
        .because_withheld(false)
}

fn loss(session: &str, head: Option<Head>, bundles: &[&LaterBundle]) -> Finding {
    let (Some(head), Some(bundle)) = (head, bundles.first()) else {
        return Finding::new(&RECORD_DROPPED, format_args!("session {session:.100} is not in this record"));
    };
    let how = match bundle.head.entries < head.entries {
        true => format!("has {} entries, and had {}", bundle.head.entries, head.entries),
        false => format!("does not start with the {} entries that it had", head.entries),
    };
    Finding::new(&RECORD_REWRITTEN, format_args!("the bundle of session {session:.100} {how}"))
}
