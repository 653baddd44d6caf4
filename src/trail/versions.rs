//! Which recorded versions of the spec and the tool lists can have been in force.

use foldhash::{HashMap, HashSet};

use super::{Record, Trail, TurnStatus};
use crate::bundle::EntryKind;

/// A recorder that sees a change first restates the version that it last saw. So once a version follows
/// the session's last event, later ones were never in force for it.
pub(super) fn drop_later(trail: &mut Trail) {
    let has_ended = trail.turns.iter().all(|turn| turn.status != TurnStatus::Open);
    let Some(last) = trail.steps.last().filter(|_| has_ended).map(|step| step.entry) else { return };
    let (mut closed, mut later) = (HashSet::default(), HashSet::default());
    let lists: HashMap<_, _> = trail.tool_lists.iter().map(|list| (list.entry, list)).collect();
    let is_version = |record: &&Record| matches!(record.kind, EntryKind::Session | EntryKind::Agent | EntryKind::Tools);
    for record in trail.records.iter().filter(|record| record.entry > last).filter(is_version) {
        let list = lists.get(&record.entry);
        let subject = (record.kind, list.map(|list| list.server.as_str()));
        if closed.contains(&subject) {
            later.insert(record.entry);
        } else if list.is_none_or(|list| list.tools.is_some()) {
            closed.insert(subject);
        }
    }
    if later.is_empty() {
        return;
    }
    trail.setups.retain(|setup| !later.contains(&setup.entry));
    trail.later_tool_lists = trail.tool_lists.extract_if(.., |list| later.contains(&list.entry)).collect();
    trail.records.retain(|record| !later.contains(&record.entry));
}

/// The major and minor number of a server's version, such as `0.185.1`.
pub fn version_of(text: &str) -> Option<(u32, u32)> {
    let mut numbers = text.trim_start_matches('v').split('.').map(str::parse);
    Some((numbers.next()?.ok()?, numbers.next()?.ok()?))
}
