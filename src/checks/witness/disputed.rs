//! Calls to a tool that the policy calls a read, and its connector a write.
//!
//! The events' own such calls are the `approvals` check's. It passes over a sandbox command that the witness watched,
//! so what that command called must be reported here.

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

pub(super) fn findings(pairing: &Pairing<'_>, circumstances: &SessionActivity<'_>) -> Vec<Finding> {
    let Pairing { trail, policy, log, share, .. } = *pairing;
    if !pairing.tools.iter().any(|(tool, _)| policy.tools.disputes(tool)) {
        return Vec::new();
    }
    let catalog = Catalog::new(trail, policy);
    let is_unreported = |seen: &&PairedArrival<'_>| {
        let tool = &pairing.tools[seen.key.0].0;
        let served = ToolName::on(share.served_as(tool.server.as_deref().unwrap_or_default()), &tool.name);
        let is_listed_as_write = policy.tools.disputes(tool) && log.listed_as(&served) == Some(Access::Write);
        match seen.call.map(|call| &pairing.calls[call]) {
            Some(call) => is_listed_as_write && call.allow.is_none() && !catalog.is_disputed(tool),
            None => is_listed_as_write || catalog.is_disputed(tool),
        }
    };
    let describe = |seen: &PairedArrival<'_>| {
        let (tool, arrival) = (&pairing.tools[seen.key.0].0, seen.arrival);
        let message = format!("{tool} reached its connector with no allow ({}): {WHY}", arrival.place);
        let entry = circumstances.cause(seen).0.call().map(|call| trail[call].entry);
        Finding::new(CODE, message).about(tool).at(entry).bound_to(arrival.identity())
    };
    let unapproved = pairing.arrivals.iter().filter(|seen| !seen.has_allow && seen.arrival.reach != Reach::Stopped);
    unapproved.filter(is_unreported).map(describe).collect()
}
