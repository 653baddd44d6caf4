//! The trail of a session that a receipt only names: from the server, or from a bundle.

use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use super::beside::Beside;
use super::lowering::Lowering;
use super::shape::{fault, says};
use super::{ReceiptError, policy};
use crate::bundle::EntryKind;
use crate::checks::{Seen, Watch};
use crate::error::{Error, Result};
use crate::files;
use crate::finding::{Check, Finding, Judgement};
use crate::json::Doc;
use crate::policy::Policy;
use crate::trail::{Keep, Trail};
use crate::trueforge::{Server, Setting, until_settled};
use crate::verify::{self, Terms};

/// A header is a few hundred bytes.
const HEADER_BYTES: u64 = 16 << 10;

/// Every turn of every branch, with all its content, as the server has it now, and what the
/// rules of `policy` need beside.
pub fn served(server: &Server, session: &str, policy: &Policy) -> Result<(Trail, Seen), ReceiptError> {
    let watch = Watch::new(policy);
    let read = until_settled(server, session, |reading| {
        let (mut lowering, mut entry) = (Lowering::new(&watch, everything()), 0);
        let mut push = |kind, text: &str| {
            entry += 1;
            lowering.push(entry, kind, Doc::parse(text).map_err(Error::new)?.root())
        };
        let used = reading.each_page(
            &reading.turns,
            |_, events| events.iter().map(|event| event.raw().to_owned()).collect::<Vec<_>>(),
            |turn, first_page, events| {
                if first_page {
                    push(EntryKind::Turn, &reading.object(turn)?)?;
                }
                events.iter().try_for_each(|event| push(EntryKind::Event, event))
            },
        )?;
        if policy::has_rules(policy) {
            let mut setting = Setting::read(server, session)?;
            setting.add_tools(server, used)?;
            setting.items.iter().try_for_each(|item| lowering.push(0, item.kind, item.value.root()))?;
        }
        Ok(lowering.finish())
    });
    read.map_err(|failure| match failure.is_gone() {
        true => fault(&verify::live::GONE, format_args!("{} has no session {session}", server.address())).into(),
        false => failure.error.into(),
    })
}

/// The trail in the session's bundle: the one that the caller named, one among the files being
/// verified, or `SESSION.jsonl` beside the receipt. It is worth no more than its own integrity and origin,
/// so the findings on those are added to `judgement`.
pub fn recorded(
    terms: &Terms,
    session: &str,
    beside: &Beside,
    judgement: &mut Judgement,
) -> Result<Option<(Trail, Seen)>> {
    let beside = beside.path_of(&files::bundle_name(session));
    let at_hand = || terms.receipts.companions.iter().chain(&beside).find(|path| is_bundle_of(path, session));
    let Some(path) = terms.receipts.session_bundle.as_ref().or_else(at_hand) else { return Ok(None) };
    let name = path.display().to_string();
    let file = files::open(path)?;
    if !is_bundle_of(path, session) {
        return Err(Error::new(format_args!("{name} is not a bundle of session {session}"))
            .hint(format_args!("make one with: proofmark record {session}")));
    }
    let offline = Terms { now: terms.now, ..Terms::new(terms.anchor.clone()) };
    let (watch, mut seen) = (Watch::new(&terms.policy), Seen::default());
    let examined = verify::examine(&offline, &name, file, None, Some(everything()), |entry| {
        seen.add(watch.inspect(entry));
        Ok(())
    });
    examined.outcome.error.map_or(Ok(()), |error| Err(error.within(&name)))?;
    judgement.rests_on_redacted(examined.outcome.judgement.is_redacted());
    for finding in examined.outcome.judgement.findings() {
        if matches!(finding.code.check, Check::Integrity | Check::Origin) {
            judgement.add(Finding::new(finding.code, format_args!("{name}: {}", finding.message)));
        }
    }
    judgement.note(format_args!("The session's bundle is {name}."));
    Ok(examined
        .intact
        .filter(|(intact, _)| intact.header().session.as_deref() == Some(session))
        .map(|(_, trail)| (trail, seen)))
}

fn everything() -> Keep<'static> {
    Keep { answers: true, ..Keep::everything() }
}

fn is_bundle_of(path: &Path, session: &str) -> bool {
    let mut line = String::new();
    path.is_file()
        && files::open(path).is_ok_and(|file| BufReader::new(file.take(HEADER_BYTES)).read_line(&mut line).is_ok())
        && Doc::parse(line).is_ok_and(|header| says(header.root(), "/entry/body/session", session))
}
