//! Calls to a tool that the policy calls a read, and its connector a write.
//!
//! The events' own such calls are the `approvals` check's. It passes over a sandbox command that the witness watched,
//! so what that command called must be reported here.

use foldhash::HashSet;

use super::arrival::Reach;
use super::pairing::{PairedArrival, Pairing};
use super::surplus::SessionActivity;
use crate::checks::Catalog;
use crate::checks::approvals::READ_ANNOTATED_AS_WRITE;
use crate::finding::{Code, Finding};
use crate::policy::Access;
use crate::trail::ToolName;

pub(super) static CODE: &Code = &READ_ANNOTATED_AS_WRITE;

pub(super) const WHY: &str = "the policy calls it a read, and its connector says that it writes";

fn is_disputed_in_log(pairing: &Pairing<'_>, tool: &ToolName) -> bool {
    pairing.policy.tools.disputes(tool) && pairing.log.was_listed_as_write(&pairing.as_served(tool))
}

/// The tools that count as reads by the session's own account, though a connector has said otherwise.
pub(super) fn doubtful_reads(pairing: &Pairing<'_>) -> HashSet<ToolName> {
    let catalog = Catalog::new(pairing.trail, pairing.policy);
    let is_doubtful = |(tool, access): &&(ToolName, Access)| {
        catalog.access_of(tool) == Access::Read
            && (*access != Access::Read || catalog.is_disputed(tool) || is_disputed_in_log(pairing, tool))
    };
    pairing.tools.iter().filter(is_doubtful).map(|(tool, _)| tool.clone()).collect()
}

pub(super) fn findings(pairing: &Pairing<'_>, circumstances: &SessionActivity<'_>) -> Vec<Finding> {
    let Pairing { trail, policy, .. } = *pairing;
    if !pairing.tools.iter().any(|(tool, _)| policy.tools.disputes(tool)) {
        return Vec::new();
    }
    let catalog = Catalog::new(trail, policy);
    let is_unreported = |seen: &&PairedArrival<'_>| {
        let tool = &pairing.tools[seen.key.0].0;
        let is_listed_as_write = is_disputed_in_log(pairing, tool);
        match seen.call.map(|call| &pairing.calls[call]) {
            Some(call) => is_listed_as_write && call.allow.is_none() && !catalog.is_disputed(tool),
            None => is_listed_as_write || catalog.is_disputed(tool),
        }
    };
    let describe = |seen: &PairedArrival<'_>| {
        let (tool, arrival) = (&pairing.tools[seen.key.0].0, seen.arrival);
        let message = format!("{tool} reached its connector with no allow ({}): {WHY}", arrival.place);
        let entry = circumstances.cause(seen).0.call().map(|call| trail[call].entry);
        arrival.concerned_in(Finding::new(CODE, message).about(tool).at(entry))
    };
    let unapproved = pairing.arrivals.iter().filter(|seen| !seen.has_allow && seen.arrival.reach != Reach::Stopped);
    unapproved.filter(is_unreported).map(describe).collect()
}
