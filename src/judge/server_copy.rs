//! The server's copy of a session, and what judging it adds to the evidence's own account.

use super::account::Account;
use super::writes::Write;
use crate::finding::{Check, Finding, Judgement, Verdict};

/// What comparing a session with the live server came to.
pub struct ServerCopy {
    /// The `live` check.
    pub judgement: Judgement,
    /// The server's own account, numbered as the evidence is. Given where no signature vouches for the evidence.
    pub account: Option<Account>,
}

impl ServerCopy {
    pub fn matches(&self) -> bool {
        self.judgement.checks().get(&Check::Live) == Some(&Verdict::Pass)
    }
}

/// Adds the findings on the server's account that the evidence did not give.
pub(super) fn add_new_findings(judgement: &mut Judgement, second: &Judgement) {
    // The server's spec and tool lists are no entries, and are given the number 0.
    let identity = |finding: &Finding| {
        let last = finding.entries.last().copied().filter(|_| finding.turn.is_some());
        (finding.code.name, finding.message.clone(), finding.turn.clone(), last)
    };
    let known: foldhash::HashSet<_> = judgement.findings().iter().map(identity).collect();
    let new = second.findings().iter().filter(|finding| !known.contains(&identity(finding)));
    new.for_each(|finding| judgement.add(finding.clone()));
}

/// Adds the writes in the server's account that the evidence does not show as writes.
pub(super) fn add_new_writes(writes: &mut Vec<Write>, served: Vec<Write>) {
    let known: foldhash::HashSet<_> = writes.iter().map(|write| (write.entry, write.tool.clone())).collect();
    writes.extend(served.into_iter().filter(|write| !known.contains(&(write.entry, write.tool.clone()))));
    writes.sort_by_key(|write| write.entry);
}
