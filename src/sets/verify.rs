//! Verifying a whole folder: the signature, every listed file, what is missing or unlisted, and
//! then each piece of evidence.

use std::path::Path;

use rayon::prelude::*;

use super::codes::{LIST_ALTERED, LIST_MISSING, NO_EVIDENCE};
use super::file::{self, Judged, ListLine};
use super::folder::{self, Member, MemberKind};
use super::matching::{match_up, note_files, unreadable};
use super::signed::SignedList;
use super::{LIST, LOCK};
use super::{scope, snapshot, stamps};
use crate::bundle::{MadeBy, witness};
use crate::checks::origin::{Origin, Signer};
use crate::error::{Error, Result};
use crate::evidence::{EvidenceSource, Refusal};
use crate::finding::{Check, Finding};
use crate::verify::scope::codes::HALF_CHANGED;
use crate::verify::{EvidenceKind, Outcome, Terms};

/// One outcome for each piece of evidence, by name, and last the outcome of the set itself, if it is one.
///
/// `list` is the name of its list, if the caller chose one.
pub fn folder(terms: &Terms, path: &Path, list: Option<&str>) -> Vec<Outcome> {
    let mut set = Outcome::of(&path.display().to_string(), EvidenceKind::Set);
    let mut outcomes = judge(terms, path, list, &mut set).unwrap_or_else(|error| {
        set.error = Some(error);
        Vec::new()
    });
    let lacks_only_its_list = matches!(set.judgement.findings(), [only] if only.code == &LIST_MISSING);
    if !(lacks_only_its_list && set.error.is_none() && is_witness_folder(path, &outcomes)) {
        outcomes.push(set);
    }
    outcomes
}

/// A witness's own folder needs no list, since its segments name each other. The lock tells it from what is left of
/// a set once the list and the sessions are gone.
fn is_witness_folder(path: &Path, outcomes: &[Outcome]) -> bool {
    let is_segment = |outcome: &Outcome| {
        let name = Path::new(&outcome.path).strip_prefix(path).ok().and_then(Path::to_str);
        // One that was cut short cannot say what made it, and fails by itself.
        name.and_then(witness::number_in).is_some()
            && outcome.bundle.as_ref().is_none_or(|bundle| bundle.made_by == MadeBy::Witness)
            && outcome.kind == Some(EvidenceKind::Bundle)
    };
    outcomes.iter().all(is_segment) && path.join(LOCK).exists()
}

fn judge(terms: &Terms, path: &Path, list: Option<&str>, set: &mut Outcome) -> Result<Vec<Outcome>> {
    let (members, signed) = rayon::join(|| folder::members(path), || SignedList::find(path, list));
    let is_half_changed = snapshot::is_half_changed(path);
    let (members, signed) = (members?, if is_half_changed { None } else { signed? });
    let chosen = match &signed {
        Some(signed) => {
            settle_signature(terms, signed, set);
            let list = signed.list()?;
            if list.0.is_empty() {
                return Err(Error::new(format_args!("{} lists no files", signed.name)));
            }
            match_up(terms, &members, &signed.name, list, set)
        }
        None => {
            set.judgement.add(match is_half_changed {
                true => Finding::new(&HALF_CHANGED, "a recorder was stopped in the middle of changing the folder"),
                false => Finding::new(&LIST_MISSING, format_args!("there is no {LIST}")),
            });
            members.iter().filter(|member| member.kind == MemberKind::File).map(|member| (member, None)).collect()
        }
    };
    stamps::judge_set(terms, path, signed.as_ref(), set);
    let signer = signed.as_ref().and_then(|signed| signed.signer(terms).ok());
    let signer = signer.as_ref();
    let judged: Vec<_> = chosen.par_iter().map(|&(member, listed)| judge_file(terms, member, listed, signer)).collect();

    let (mut statements, mut others) = (Vec::new(), Vec::new());
    let outcome_of = |(judged, index): (Result<Judged>, usize)| -> Result<Option<Outcome>> {
        let member = chosen[index].0;
        let statement = scope::read(&member.path)?;
        match judged {
            Ok(Judged { outcome, altered }) => {
                let is_altered = altered.is_some();
                altered.into_iter().for_each(|finding| set.judgement.add(finding));
                match outcome {
                    _ if statement.is_some() => statements.extend(statement.filter(|_| !is_half_changed)),
                    Ok(outcome) => return Ok(Some(outcome)),
                    // It has its finding already.
                    Err(Refusal::Unreadable(_)) if is_altered => {}
                    Err(Refusal::Unreadable(why)) => set.judgement.add(unreadable(&member.name, &why)),
                    Err(Refusal::Unrelated(_)) => others.push(member.name.as_str()),
                }
            }
            Err(error) => set.error = set.error.take().or(Some(error)),
        }
        Ok(None)
    };
    // Collecting reuses the memory of `judged`, which is most of what a large set takes.
    let outcomes = judged.into_iter().zip(0..chosen.len()).map(outcome_of).filter_map(Result::transpose);
    let mut outcomes = outcomes.collect::<Result<Vec<_>>>()?;
    scope::hold_to_statements(terms, &statements, &mut outcomes, set);
    set.judgement
        .ran(Check::Completeness, outcomes.is_empty().then(|| Finding::new(&NO_EVIDENCE, "it holds no evidence")));
    let treatment =
        if signed.is_some() { "Not evidence, so checked by hash alone" } else { "Not evidence, so not checked" };
    note_files(set, treatment, &others);
    set.hashed_only = if signed.is_some() { others.len() } else { 0 };
    Ok(outcomes)
}

fn settle_signature(terms: &Terms, signed: &SignedList, set: &mut Outcome) {
    set.sha256 = Some(signed.digest());
    set.list = Some(signed.name.clone());
    match signed.signer(terms) {
        // Waiving the origin check does not excuse a signature that is there and wrong.
        Err(finding) if finding.code == &LIST_ALTERED => set.judgement.add(*finding),
        signer => terms.settle_origin(set, signer.map(Origin::Sealed), false),
    }
}

fn judge_file(terms: &Terms, member: &Member, listed: Option<ListLine<'_>>, signer: Option<&Signer>) -> Result<Judged> {
    let source = EvidenceSource { name: &member.path.to_string_lossy(), path: Some(&member.path), listed_by: signer };
    let open = || folder::open(&member.path);
    match listed {
        Some(listed) => file::listed(terms, source, listed, open),
        None => Ok(Judged { outcome: file::unlisted(terms, source, open()?)?, altered: None }),
    }
}
