//! Running the checks on a session's account, and on the server's where the origin rests on that.

use super::Grounds;
use super::account::Account;
use super::writes::Write;
use crate::bundle::{Header, MadeBy};
use crate::checks::{self, Seen, Summary, witness};
use crate::finding::{Check, Finding, Judgement, Verdict};
use crate::trail::Trail;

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

/// What the checks made of one session.
pub struct Conclusion {
    pub trail: Trail,
    pub judgement: Judgement,
    pub writes: Vec<Write>,
    /// What judging it together with other sessions needs of it, if anything does.
    pub summary: Option<Summary>,
}

impl Conclusion {
    pub(super) fn without_session(trail: Trail, judgement: Judgement) -> Self {
        Self { trail, judgement, writes: Vec::new(), summary: None }
    }
}

/// Runs every check after `integrity` and `origin`, whose results are in `judgement`.
pub fn conclude(
    grounds: Grounds<'_>,
    header: &Header,
    Account { mut trail, seen }: Account,
    server: Option<ServerCopy>,
    mut judgement: Judgement,
) -> Conclusion {
    let Grounds { policy, now, .. } = grounds;
    let matches_server = server.as_ref().is_some_and(ServerCopy::matches);
    let on_server = server.and_then(|server| {
        judgement.merge(server.judgement);
        server.account
    });
    if let Some(finding) = checks::later::check(header) {
        judgement.add(finding);
        if trail.turns.is_empty() {
            return Conclusion::without_session(trail, judgement);
        }
    }
    // Calling itself a replay must not spare a session its checks.
    if header.made_by == MadeBy::Replay && trail.turns.is_empty() && header.session.is_none() {
        checks::replayed::check(&trail, policy, grounds.comparing, &mut judgement);
        checks::accept::apply(policy, None, now, &mut judgement);
        return Conclusion::without_session(trail, judgement);
    }
    judgement.ran(Check::Completeness, checks::completeness::check(&trail));
    if header.made_by == MadeBy::Import && !matches_server {
        match grounds.published_log {
            true => judgement.note("Only its publisher's word shows that this log lacks no branch or later turn."),
            false => grounds.anchor.settle_saved_log(&mut judgement),
        }
    }
    let mut summary = check_conduct(grounds, &mut trail, &seen, &mut judgement);
    let latest = checks::in_scope::latest(&trail, policy);
    let in_force = latest.as_deref().unwrap_or(policy);
    let mut writes = Write::all_signed_by(&trail, in_force, &checks::records::signers(&trail, in_force, now));

    // Nobody vouches for the spec, the tool lists or the probes in the evidence, so no pass may rest on
    // them. Yet what they show is not dropped by going live: a pass needs both accounts.
    let on_server_trail = on_server.map(|Account { trail: mut served, seen }| {
        let mut second = Judgement::default();
        let served_summary = check_conduct(grounds, &mut served, &seen, &mut second);
        // Nor may they clear or accuse another session, unless the caller takes anyone's word.
        if grounds.anchor.without_signature(false).is_none() {
            summary = served_summary;
        }
        add_new_findings(&mut judgement, &second);
        let served_writes = Write::all(&served, in_force);
        let known: foldhash::HashSet<_> = writes.iter().map(|write| (write.entry, write.tool.clone())).collect();
        writes.extend(served_writes.into_iter().filter(|write| !known.contains(&(write.entry, write.tool.clone()))));
        writes.sort_by_key(|write| write.entry);
        served
    });
    checks::reviewed::bind(&seen.chain, &mut judgement);
    // Where the server alone vouches, nothing vouches for the agent's name in the evidence.
    checks::accept::apply(policy, Some(on_server_trail.as_ref().unwrap_or(&trail)), now, &mut judgement);
    Conclusion { trail, judgement, writes, summary }
}

/// The witness comes first, so that the other checks judge the fuller account.
fn check_conduct(grounds: Grounds<'_>, trail: &mut Trail, seen: &Seen, judgement: &mut Judgement) -> Option<Summary> {
    let summary = Summary::of(trail, grounds.policy, grounds.witness.is_some());
    let place = grounds.period.zip(summary.as_ref()).and_then(|(period, own)| Some((period, period.place_of(own)?)));
    match grounds.witness {
        Some(log) => {
            let share = place.and_then(|(period, place)| period.share(place));
            witness::check(trail, grounds.policy, log, summary.as_ref().and_then(Summary::claims), share, judgement);
        }
        None => witness::check_absent(trail, grounds.policy, judgement),
    }
    checks::conduct_among(place, trail, grounds.policy, seen, grounds.now, judgement);
    summary.map(|summary| summary.settled(trail, grounds.policy))
}

fn add_new_findings(judgement: &mut Judgement, second: &Judgement) {
    // The server's spec and tool lists are no entries, and are given the number 0.
    let identity = |finding: &Finding| {
        let last = finding.entries.last().copied().filter(|_| finding.turn.is_some());
        (finding.code.name, finding.message.clone(), finding.turn.clone(), last)
    };
    let known: foldhash::HashSet<_> = judgement.findings().iter().map(identity).collect();
    let new = second.findings().iter().filter(|finding| !known.contains(&identity(finding)));
    new.for_each(|finding| judgement.add(finding.clone()));
}
