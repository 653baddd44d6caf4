//! What is found of the sessions as a whole: writes that none is shown to have made, and a log that stops too soon.

use super::aliases::Aliases;
use super::arrival::{Arrival, Reach};
use super::attribution::{CandidateSessions, Candidates, ServerRecord};
use super::clock::ClockOffset;
use super::codes::{CONTENT_WITHHELD, NOT_COVERED, WRITE_OWNER_UNKNOWN, WRITE_UNACCOUNTED};
use super::disputed;
use super::log::Witnessed;
use super::share::FitBasis;
use crate::finding::{Check, Finding, Judgement};
use crate::phrases::counted;
use crate::policy::{Access, Policy};
use crate::trail::{HiddenCall, ToolName};

/// Gives the writes in the record's time that it reports. Each session that could have made any other answers for that.
pub(super) fn judge(
    sessions: &CandidateSessions<'_>,
    candidates: &Candidates,
    policy: &Policy,
    record: ServerRecord,
    judgement: &mut Judgement,
) -> Vec<HiddenCall> {
    let (log, aliases) = (sessions.log, Aliases::of(sessions.claims.iter().copied().zip(&sessions.shares)));
    let is_stray = |arrival: &&Arrival| {
        arrival.reach != Reach::Stopped
            && record.times.holds(arrival.time)
            && !sessions.taken.contains(&arrival.connection)
    };
    let (mut strays, mut findings) = (Vec::new(), Vec::new());
    for arrival in log.arrivals.iter().filter(is_stray) {
        let (tool, mildest, access) = strictest_name(log, policy, &aliases, arrival);
        let found = |code, what: &str| {
            let message = format!("{tool} reached its connector{what} ({})", arrival.place);
            arrival.concerned_in(Finding::new(code, message).about(&tool))
        };
        let mut report = |finding| {
            findings.push(finding);
            strays.push(HiddenCall { tool: tool.clone(), ..arrival.as_hidden(access) });
        };
        let candidates =
            candidates.get(&arrival.connection).filter(|signs| signs.values().any(|sign| *sign > FitBasis::Loose));
        if access == Access::Read {
            if candidates.is_none() && log.was_listed_as_write(&arrival.tool) {
                report(found(disputed::CODE, &format!(" from no session here: {}", disputed::WHY)));
            }
            continue;
        }
        let Some(candidates) = candidates else {
            report(found(&WRITE_UNACCOUNTED, ", and no session accounts for it"));
            continue;
        };
        let could_be_approved = |&session: &usize| {
            let claims = sessions.claims[session];
            claims.has_grants || claims.tools.iter().any(|called| called.name == tool.name)
        };
        let is_unapproved = record.is_whole && mildest >= Access::Write && !candidates.keys().any(could_be_approved);
        if is_unapproved && arrival.reach == Reach::Forwarded && candidates.len() > 1 {
            let what = format!(" with no allow, from one of {} sessions", candidates.len());
            report(found(&WRITE_OWNER_UNKNOWN, &what));
        }
    }
    let required = policy.witness.iter().flat_map(|table| table.connectors.iter());
    findings.extend(required.filter_map(|connector| cut_short(log, aliases.served_as(connector), record)));
    judgement.ran(Check::Witness, findings);
    strays
}

/// Of the witness's name for the tool and the sessions', the one that the policy takes more strictly. It comes with
/// the least and the most that it may count as.
fn strictest_name(
    log: &Witnessed,
    policy: &Policy,
    aliases: &Aliases<'_>,
    arrival: &Arrival,
) -> (ToolName, Access, Access) {
    let listed = log.listed_as(&arrival.tool).unwrap_or(Access::Undeclared);
    let judged = |tool: ToolName| {
        let (mildest, strictest) = policy.access_for_any_agent(&tool, arrival.time, listed).into_inner();
        (tool, mildest, strictest)
    };
    let served = judged(ToolName::clone(&arrival.tool));
    aliases.known_as(&arrival.tool).map(judged).filter(|known| known.2 >= served.2).unwrap_or(served)
}

/// A log that lacks its last segments covers every session, and hides the writes of no session that came after.
fn cut_short(log: &Witnessed, connector: &str, record: ServerRecord) -> Option<Finding> {
    let end = log.breaks_off(connector).filter(|end| end + ClockOffset::ASSUMED < record.times.end)?;
    let (end, record_end) = (super::spell(end), super::spell(record.times.end));
    let message =
        format!("the witness's log of {connector} breaks off at {end}, and the record goes on to {record_end}");
    let advice =
        "Copy the witness's whole folder again. If the witness was killed, start it once, which seals its log.";
    Some(Finding::new(&NOT_COVERED, message).advise(advice).because_withheld(false))
}

/// Withheld content lets a session fit a connection that is another's, or nobody's. That session's own finding cannot
/// be relied on to say so, since a filter may leave it out. `candidates` are those of every id that no session stored.
pub(super) fn withheld_owners(
    sessions: &CandidateSessions<'_>,
    candidates: &Candidates,
    policy: &Policy,
) -> Option<Finding> {
    let log = sessions.log;
    let withholds: Vec<_> = sessions.claims.iter().map(|claims| claims.withholds_content()).collect();
    let may_write = |arrival: &Arrival| {
        let listed = log.listed_as(&arrival.tool).unwrap_or(Access::Undeclared);
        *policy.access_for_any_agent(&arrival.tool, arrival.time, listed).end() != Access::Read
    };
    let in_doubt = candidates.iter().filter(|(connection, candidates)| {
        let arrivals = || log.connections[**connection].arrivals.iter().map(|&arrival| &log.arrivals[arrival]);
        (candidates.keys().any(|&session| withholds[session]) || arrivals().any(Arrival::is_withheld))
            && (candidates.len() > 1 || arrivals().any(may_write))
    });
    let count = Some(in_doubt.count()).filter(|count| *count > 0)?;
    let message =
        format!("withheld content could show who used {} whose id no session stored", counted(count, "MCP session"));
    Some(Finding::new(&CONTENT_WITHHELD, message).because_withheld(true))
}
