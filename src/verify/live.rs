//! The live check: the server holds the same turns and events as the bundle.

use super::Terms;
use super::recorded::{Drift, DriftKind, RecordedSession};
use crate::bundle::{Draft, EntryKind, Header, MadeBy};
use crate::checks::Watch;
use crate::error::{Error, Result};
use crate::finding::{Check, Finding, Judgement};
use crate::json::Doc;
use crate::judge::{Intake, ServerCopy};
use crate::trueforge::{RequestError, Server, SessionReading, Setting, until_settled};

crate::finding::codes! {
    ALTERED = "live-altered", Live, Fail,
        "An event or a turn on the server differs from the recorded one, or stands elsewhere.",
        "One side was changed. If you trust the bundle's signer, it was the server.";
    MISSING = "live-missing", Live, Fail,
        "The server lacks a recorded event or turn, or the bundle lacks one that was there to be recorded.",
        "One side was changed. If you trust the bundle's signer, it was the server.";
    GROWN = "live-grown", Live, Unproven,
        "The session has gone on since it was recorded.",
        "Record the session again to cover what has happened since.";
    GONE = "live-session-gone", Live, Unproven,
        "The server has no such session: it was deleted, or this is another server.",
        "Check the server's address. If the session was deleted, verify without --live.";
    WITHHELD = "live-withheld", Live, Unproven,
        "Some parts are withheld, so their content could not be compared with the server's.",
        "Compare the bundle as it was before redaction, or verify without --live.";
    NOT_COMPARABLE = "live-not-comparable", Live, Unproven,
        "An imported log differs from the server in a way that logs do: it holds one branch, or came from a stream.",
        "Record the session from the server, and verify that bundle.";
}

/// The comparison with the server, if the terms ask for one, or what kept it from being made.
pub(crate) fn copy(
    terms: &Terms,
    header: &Header,
    recorded: &RecordedSession,
    is_signed: bool,
    watch: &Watch<'_>,
) -> (Option<ServerCopy>, Option<Error>) {
    let rests_on_server = !is_signed && terms.anchor.without_signature(true).is_some();
    let compared =
        terms.live.as_ref().map(|server| compare(server, header, recorded, rests_on_server.then_some(watch)));
    match compared.transpose() {
        Ok(copy) => (copy, None),
        Err(error) => (None, Some(error)),
    }
}

/// Refetches the session and compares it with the recorded one.
///
/// With `watch`, and if everything matches, it also gives the server's own account of the session.
pub fn compare(
    server: &Server,
    header: &Header,
    recorded: &RecordedSession,
    watch: Option<&Watch<'_>>,
) -> Result<ServerCopy> {
    let mut judgement = Judgement::default();
    let session = header
        .session
        .as_deref()
        .ok_or_else(|| Error::new("it names no session to compare with").hint("verify it without --live"))?;
    let (drifts, confirmed) = match until_settled(server, session, |reading| read(reading, recorded, watch)) {
        Ok(read) => read,
        Err(failure) if failure.is_gone() => {
            judgement.add(Finding::new(&GONE, format_args!("{} has no session {session}", server.address())));
            return Ok(ServerCopy { judgement, account: None });
        }
        Err(failure) => return Err(failure.error),
    };
    let (events, withheld) = recorded.count();
    let matches = drifts.is_empty() && withheld == 0;
    let (added, other): (Vec<_>, Vec<_>) = drifts.into_iter().partition(|drift| drift.kind == DriftKind::Added);
    judgement.ran(Check::Live, other.iter().map(|drift| describe(drift, header.made_by, recorded.streamed)));
    if let Some(first) = added.first() {
        let turns = added.iter().map(|drift| &drift.turn).collect::<foldhash::HashSet<_>>().len();
        judgement.add(
            Finding::new(&GROWN, format_args!("the server has gone on: {turns} of its turns are new or have grown"))
                .in_turn(&first.turn),
        );
    }
    if withheld > 0 {
        let message = format!(
            "the skeletons and open parts of {events} events were compared with the server; {withheld} withheld parts could not be"
        );
        judgement.add(Finding::new(&WITHHELD, message));
    }
    if matches {
        judgement.note(format_args!("All {events} events match those on {}.", server.address()));
    }
    let account = confirmed.filter(|_| matches).map(Intake::finish);
    if account.is_some() {
        judgement.note(
            "The origin rests on the server alone, so each check had to hold on the server's spec and tool lists as well as the bundle's.",
        );
    }
    Ok(ServerCopy { judgement, account })
}

/// Adds one of the server's values under the number that it has in the bundle.
fn push(intake: &mut Intake<'_>, seq: Option<u32>, draft: &Draft) -> Result<()> {
    draft.as_entry(seq.unwrap_or_default(), |entry| intake.push(entry))?
}

fn read<'w>(
    reading: &SessionReading<'_>,
    recorded: &RecordedSession,
    watch: Option<&'w Watch<'w>>,
) -> Result<(Vec<Drift>, Option<Intake<'w>>), RequestError> {
    let mut drifts = recorded.compare_turns(&reading.turns);
    let mut confirmed = watch.map(|watch| Intake::new(watch, None));
    let known: Vec<_> = reading.turns.iter().filter(|turn| recorded.turn_entry(&turn.id).is_some()).cloned().collect();
    let mut matches = foldhash::HashMap::<String, Vec<_>>::default();
    let used = reading.each_page(
        &known,
        |turn, events| {
            let draft = |event| watch.map(|_| Draft::new(EntryKind::Event, event, None));
            events.iter().map(|event| (recorded.match_event(&turn.id, *event), draft(*event))).collect::<Vec<_>>()
        },
        |turn, first_page, page| {
            if let Some(confirmed) = confirmed.as_mut().filter(|_| first_page) {
                let object = Doc::parse(reading.object(turn)?).map_err(Error::new)?;
                push(confirmed, recorded.turn_entry(&turn.id), &Draft::new(EntryKind::Turn, object.root(), None))?;
            }
            for (matched, draft) in page {
                if let Some((confirmed, draft)) = confirmed.as_mut().zip(draft) {
                    push(confirmed, matched.entry, &draft)?;
                }
                matches.entry(turn.id.clone()).or_default().push(matched);
            }
            Ok(())
        },
    )?;
    drifts.extend(
        known.iter().flat_map(|turn| recorded.compare_events(turn, matches.remove(&turn.id).unwrap_or_default())),
    );
    if let Some(confirmed) = &mut confirmed {
        let mut setting = Setting::read(reading.server, reading.session)?;
        setting.add_tools(reading.server, used)?;
        setting
            .items
            .iter()
            .try_for_each(|item| push(confirmed, None, &Draft::new(item.kind, item.value.root(), Some(item.seen))))?;
    }
    Ok((drifts, confirmed))
}

fn describe(drift: &Drift, made_by: MadeBy, streamed: bool) -> Finding {
    let (code, message) = match &drift.kind {
        DriftKind::Altered(pointers) => {
            (&ALTERED, format!("the server's copy differs at {:.300}", pointers.join(", ")))
        }
        DriftKind::Moved => (&ALTERED, "the server has this event in another place".to_owned()),
        DriftKind::Vanished => (&MISSING, "this entry is not on the server".to_owned()),
        DriftKind::LeftOut | DriftKind::Added if drift.entry.is_some() => {
            (&MISSING, "the server has events in this turn that the bundle lacks".to_owned())
        }
        DriftKind::LeftOut | DriftKind::Added => {
            (&MISSING, "the server has this earlier turn, which the bundle lacks".to_owned())
        }
    };
    let excused = made_by == MadeBy::Import && (streamed || drift.kind == DriftKind::LeftOut);
    Finding::new(if excused { &NOT_COMPARABLE } else { code }, message).in_turn(&drift.turn).at(drift.entry)
}
