//! What the recorder saw happen to things that it had already recorded.

use super::{HISTORY_MIGRATED, HISTORY_REWRITTEN, NOTICE_UNKNOWN, SESSION_DELETED, STREAM_DIFFERS};
use crate::checks::Catalog;
use crate::finding::{Finding, Judgement};
use crate::trail::{NoticeKind, Record, Trail};

pub fn check(trail: &Trail, catalog: &Catalog<'_>, judgement: &mut Judgement) {
    let mut gone = None;
    for (record, notice) in trail.notices() {
        let Some(notice) = notice else {
            judgement.add(Finding::new(&NOTICE_UNKNOWN, "the notice is of an unknown sort").at([record.entry]));
            continue;
        };
        let message = format!("{}{}", notice.describe(), noticed(record));
        let found = |code| {
            let finding = Finding::new(code, &message).at(notice.entries.iter().copied().chain([record.entry]));
            notice.turn.iter().fold(finding, Finding::in_turn)
        };
        match notice.what {
            NoticeKind::SessionGone => gone = Some(found(&SESSION_DELETED)),
            NoticeKind::SessionBack | NoticeKind::AgentGone => {
                gone = gone.filter(|_| notice.what != NoticeKind::SessionBack);
                judgement.note(format_args!("Entry {}: {message}.", record.entry));
            }
            NoticeKind::Altered | NoticeKind::Moved | NoticeKind::Vanished | NoticeKind::Inserted => {
                judgement.add(found(&HISTORY_REWRITTEN))
            }
            // A session holds no replay.
            NoticeKind::ReplayFinished | NoticeKind::ReplayStopped => judgement.add(found(&NOTICE_UNKNOWN)),
            NoticeKind::Migrated => judgement.add(found(&HISTORY_MIGRATED)),
            NoticeKind::StreamDiffers => judgement.add(found(&STREAM_DIFFERS)),
        }
    }
    gone.into_iter().for_each(|finding| judgement.add(finding));
    for pair in trail.setups.windows(2).filter(|pair| pair[0].connectors != pair[1].connectors) {
        judgement
            .note(format_args!("Entry {}: the agent's connectors or their approval rules changed.", pair[1].entry));
    }
    for (tool, entry) in catalog.changes(trail) {
        judgement.note(format_args!(
            "Entry {entry}: the annotations of {tool} changed. A call counts as a write if they said so at its time, and else as undeclared."
        ));
    }
}

fn noticed(record: &Record) -> String {
    record.seen.map(|seen| format!(" (noticed at {seen:.0})")).unwrap_or_default()
}
