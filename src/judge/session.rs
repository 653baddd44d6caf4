//! Running the checks on a session's account, and on the server's where the origin rests on that.

use super::account::Account;
use super::grounds::Grounds;
use super::server_copy::{ServerCopy, add_new_findings, add_new_writes};
use super::writes::Write;
use crate::bundle::{Header, MadeBy};
use crate::checks::{self, Seen, Summary, witness};
use crate::finding::{Check, Judgement};
use crate::trail::Trail;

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
    account: Account,
    server: Option<ServerCopy>,
    mut judgement: Judgement,
) -> Conclusion {
    let matches_server = server.as_ref().is_some_and(ServerCopy::matches);
    let served = server.and_then(|server| {
        judgement.merge(server.judgement);
        server.account
    });
    let by_later_release = checks::later::check(header);
    let holds = BundleContent::of(header, &account.trail, by_later_release.is_some());
    by_later_release.into_iter().for_each(|finding| judgement.add(finding));
    match holds {
        BundleContent::Unknown => Conclusion::without_session(account.trail, judgement),
        BundleContent::Replay => {
            checks::replayed::check(&account.trail, grounds.policy, grounds.comparing, &mut judgement);
            checks::accept::apply(grounds.policy, None, grounds.now, &mut judgement);
            Conclusion::without_session(account.trail, judgement)
        }
        BundleContent::Session => {
            judgement.ran(Check::Completeness, checks::completeness::check(&account.trail));
            if header.made_by == MadeBy::Import && !matches_server {
                settle_saved_log(grounds, &mut judgement);
            }
            judge_session(grounds, account, served, judgement)
        }
    }
}

/// What a bundle is judged as. One with turns is a session whatever it calls itself, or it could escape its checks.
///
/// | Turns | Header | Holds |
/// |---|---|---|
/// | None | Made by a later release | `Unknown` |
/// | None | Made by a replay, and names no session | `Replay` |
/// | Any other | | `Session` |
enum BundleContent {
    Unknown,
    Replay,
    Session,
}

impl BundleContent {
    fn of(header: &Header, trail: &Trail, is_by_later_release: bool) -> Self {
        if !trail.turns.is_empty() {
            Self::Session
        } else if is_by_later_release {
            Self::Unknown
        } else if header.made_by == MadeBy::Replay && header.session.is_none() {
            Self::Replay
        } else {
            Self::Session
        }
    }
}

/// Nothing in a saved log shows that it lacks no branch or later turn.
fn settle_saved_log(grounds: Grounds<'_>, judgement: &mut Judgement) {
    if grounds.published_log {
        judgement.note("Only its publisher's word shows that this log lacks no branch or later turn.");
    } else {
        grounds.anchor.settle_saved_log(judgement);
    }
}

/// `served` is the server's account, where the origin rests on that. Nobody then vouches for the spec, the tool lists
/// or the probes in the evidence, so no pass may rest on them. Yet going live drops nothing that they show: a pass
/// needs both accounts.
fn judge_session(
    grounds: Grounds<'_>,
    Account { mut trail, seen }: Account,
    mut served: Option<Account>,
    mut judgement: Judgement,
) -> Conclusion {
    let Grounds { policy, now, .. } = grounds;
    let mut summary = check_conduct(grounds, &mut trail, &seen, &mut judgement);
    let mut writes = Write::all_signed_by(&trail, policy, |in_force| checks::records::signers(&trail, in_force, now));

    if let Some(served) = &mut served {
        let mut second = Judgement::default();
        let served_summary = check_conduct(grounds, &mut served.trail, &served.seen, &mut second);
        // Unsigned evidence may not clear or accuse another session, unless the caller takes anyone's word.
        if grounds.anchor.without_signature(false).is_none() {
            summary = served_summary;
        }
        add_new_findings(&mut judgement, &second);
        add_new_writes(&mut writes, Write::all(&served.trail, policy));
    }
    checks::reviewed::bind(&seen.chain, &mut judgement);
    // Where the server alone vouches, nothing vouches for the agent's name in the evidence.
    let vouched_for = served.as_ref().map_or(&trail, |served| &served.trail);
    checks::accept::apply(policy, Some(vouched_for), now, &mut judgement);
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
