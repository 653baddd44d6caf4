//! Pairing a list's lines with a folder's files, and judging what is left on either side.
//!
//! | A file that is not listed | Is |
//! |---|---|
//! | Evidence | a fail: it was slipped in, or its line was dropped |
//! | A link, or what may hold evidence and cannot be read | unproven, and nothing waives that |
//! | The list's own signature or certificate, or a desktop's litter | no matter |
//! | Anything else | unproven, as all is that nobody signed |

use foldhash::HashMap;
use rayon::prelude::*;

use super::codes::{FILE_MISSING, FILE_NOT_REGULAR, FILE_UNLISTED, FILE_UNVOUCHED, UNREADABLE};
use super::file::ListLine;
use super::folder::{self, Member, MemberKind};
use super::list::{List, likeness};
use super::{list_name, scope};
use crate::checks::origin::Anchor;
use crate::error::Error;
use crate::evidence::{self, EvidenceSource, Refusal};
use crate::finding::{Check, Finding};
use crate::phrases::listed;
use crate::verify::{Outcome, Terms};

/// The files that the list named `list` covers, each with its line.
pub fn match_up<'a>(
    terms: &Terms,
    members: &'a [Member],
    list: &'a str,
    List(mut lines): List,
    set: &mut Outcome,
) -> Vec<(&'a Member, Option<ListLine<'a>>)> {
    let exact: Vec<_> = members
        .iter()
        .map(|member| (member.kind != MemberKind::Unnamable).then(|| lines.remove(&member.name))?)
        .collect();
    let respelt: HashMap<_, _> = lines.keys().map(|name| (likeness(name), name.clone())).collect();
    let (mut chosen, mut unlisted, mut litter) = (Vec::with_capacity(members.len()), Vec::new(), Vec::new());
    set.judgement.ran(Check::Integrity, []);
    for (member @ Member { name, kind, .. }, exact) in members.iter().zip(exact) {
        let digest =
            exact.or_else(|| lines.remove(respelt.get(&likeness(name)).filter(|_| *kind != MemberKind::Unnamable)?));
        match (digest, kind) {
            (_, MemberKind::Special) => {
                set.judgement.add(Finding::new(&FILE_NOT_REGULAR, format_args!("{name} is not a regular file")));
            }
            (Some(digest), _) => chosen.push((member, Some(ListLine { list, digest }))),
            (None, MemberKind::Litter) if name == super::LOCK => {}
            (None, MemberKind::Litter) => litter.push(name.as_str()),
            (None, _) if name == list => {}
            (None, _) => unlisted.push(member),
        }
    }
    judge_unlisted(terms, &unlisted, list, set);
    for name in lines.keys() {
        set.judgement.add(Finding::new(&FILE_MISSING, format_args!("{name} is listed, but absent")));
    }
    note_files(set, "Left by other programs, and ignored", &litter);
    chosen
}

fn judge_unlisted(terms: &Terms, members: &[&Member], list: &str, set: &mut Outcome) {
    let refusals: Vec<_> = members.par_iter().map(|member| why_no_evidence(member)).collect();
    let mut waived = Vec::new();
    for (Member { name, .. }, refusal) in members.iter().zip(refusals) {
        let not_listed = |code| Finding::new(code, format_args!("{name} is not in {list}"));
        match refusal {
            None => set.judgement.add(not_listed(&FILE_UNLISTED)),
            Some(Refusal::Unreadable(why)) => set.judgement.add(unreadable(name, &why)),
            Some(Refusal::Unrelated(_)) if list_name::is_companion(name, list) => {}
            Some(Refusal::Unrelated(_)) if matches!(terms.anchor, Anchor::Waived(_)) => waived.push(name.as_str()),
            Some(Refusal::Unrelated(_)) => set.judgement.add(not_listed(&FILE_UNVOUCHED)),
        }
    }
    note_files(set, &format!("Not in {list}, which --allow-unsigned waives"), &waived);
}

/// `None` if it is evidence. It is read on bare terms, so that no server is asked about it.
fn why_no_evidence(member: &Member) -> Option<Refusal> {
    if scope::read(&member.path).is_ok_and(|statement| statement.is_some()) {
        return None;
    }
    let source = EvidenceSource { name: &member.name, path: None, listed_by: None };
    match folder::open(&member.path) {
        Ok(file) => evidence::verify(&Terms::new(Anchor::default()), source, file).err(),
        Err(error) => Some(Refusal::Unreadable(error)),
    }
}

pub fn unreadable(name: &str, why: &Error) -> Finding {
    let finding = Finding::new(&UNREADABLE, format_args!("{name} may be evidence, and was not verified: {why}"));
    match &why.hint {
        Some(hint) => finding.advise(format_args!("Ask the publisher for it as it was made, or {hint}.")),
        None => finding,
    }
    .because_withheld(false)
}

pub fn note_files(set: &mut Outcome, what: &str, names: &[&str]) {
    if !names.is_empty() {
        set.judgement.note(format_args!("{what}: {}.", listed(names)));
    }
}
