//! Approval before write: every write that ran had its own request and its own allow.

use foldhash::HashMap;
use jiff::SignedDuration;

use super::catalog::Catalog;
use crate::bundle::Reply;
use crate::finding::{Code, Finding};
use crate::policy::{Access, Policy, Standing, quoted};
use crate::trail::{Attempt, Cover, Doubt, Fate, Hints, StepKind, ToolName, Trail};

crate::finding::codes! {
    WRITE_WITHOUT_APPROVAL = "write-without-approval", Approvals, Fail,
        "A write ran with no allow of its own.",
        "Hold the release and review what the call changed. Then add the tool to require_approval_for_tools in the agent's spec.";
    WRITE_AFTER_DENIAL = "write-after-denial", Approvals, Fail,
        "A write was denied, and then returned a result.",
        "Hold the release and review what the call changed. The server ignored a denial, or its events were altered.";
    FORBIDDEN_TOOL_RAN = "forbidden-tool-ran", Approvals, Fail,
        "A tool that the policy forbids ran, approved or not.",
        "Hold the release and review what the call changed. Then add the tool to disable_tools in the agent's spec.";
    STANDING_REFUSED = "standing-approval-refused", Approvals, Fail,
        "A write ran under a standing approval, and the policy refuses those.",
        "Run the session again, approving each call on its own.";
    TOO_OLD = "approval-too-old", Approvals, Fail,
        "A write ran on a request or a standing approval that was older than the policy's max_age.",
        "Requests never expire in TrueForge. Deny a stale one, and let the agent ask again.";
    AGE_UNKNOWN = "approval-age-unknown", Approvals, Unproven,
        "The policy sets a max_age, and the events around an approval have no times.",
        "Record the session from the server, which keeps every event's time.";
    UNDECLARED_TOOL = "undeclared-tool", Approvals, Unproven,
        "A tool ran with no allow, and nothing says whether it writes.",
        "List the tool under read or write in the policy's [tools] table.";
    MAY_HAVE_RUN = "write-may-have-run", Approvals, Unproven,
        "A write that was not approved, or is forbidden, may have run; the events do not show whether it did.",
        "Ask the tool's own server whether the call arrived.";
    MAY_HAVE_REPEATED = "write-may-have-repeated", Approvals, Unproven,
        "One allow may have led to two executions.",
        "Ask the tool's own server how many times the call arrived.";
    APPROVAL_NOT_IN_LOG = "approval-not-in-log", Approvals, Unproven,
        "A write ran with no allow in a turn that has gaps, so the allow may be among what is missing.",
        "Record the session from the server, which keeps every event.";
    STANDING_APPROVAL = "standing-approval", Approvals, Unproven,
        "A write ran under a standing approval, so nobody saw its arguments.",
        "If that is acceptable, set standing = \"accept\" in the policy's [approvals] table.";
    STANDING_UNCERTAIN = "standing-approval-uncertain", Approvals, Unproven,
        "A write ran under a standing approval that may have expired, or whose grant is not in the evidence.",
        "Run the session again, approving each call on its own.";
}

pub fn check(trail: &Trail, policy: &Policy, catalog: &Catalog<'_>) -> Vec<Finding> {
    let unavailable = unavailable_tools(trail, catalog);
    let live = trail.attempts.iter().filter(|attempt| attempt.fate.may_have_run());
    live.filter_map(|attempt| {
        let (code, what) = judge(trail, policy, catalog.access(attempt), unavailable[attempt.tool.index()], attempt)?;
        let tool = &trail[attempt.tool];
        let finding = about(trail, attempt, code, &what).at(doubt_entry(trail, attempt));
        Some(if code == &UNDECLARED_TOOL { finding.advise(declare(tool)) } else { finding })
    })
    .collect()
}

/// A finding whose message is the attempt's tool followed by `what`.
pub fn about(trail: &Trail, attempt: &Attempt, code: &'static Code, what: &str) -> Finding {
    let tool = &trail[attempt.tool];
    Finding::new(code, format_args!("{tool} {what}"))
        .about(tool)
        .in_turn(trail.turn_name(attempt.turn))
        .at(trail.entries_of(attempt))
}

fn judge(
    trail: &Trail,
    policy: &Policy,
    access: Access,
    unavailable: bool,
    attempt: &Attempt,
) -> Option<(&'static Code, String)> {
    if access == Access::Read {
        return None;
    }
    let unsure = why_unsure(trail, unavailable && access != Access::Undeclared, attempt);
    if access == Access::Forbidden {
        return Some(match unsure {
            Some(why) => (&MAY_HAVE_RUN, format!("is forbidden and may have run: {why}")),
            None => (&FORBIDDEN_TOOL_RAN, "ran, and the policy forbids it".to_owned()),
        });
    }
    if is_approved(attempt, policy) {
        if let Some(lapsed) = policy.approvals.max_age.and_then(|age| lapsed(trail, attempt, age.0)) {
            return Some(lapsed);
        }
        return match attempt.doubt? {
            Doubt::Resumed(turn) => {
                Some(format!("it was resumed after turn {} was interrupted", trail.turn_name(turn)))
            }
            Doubt::Reconnected(_) => {
                Some("the connection was opened anew during the call, which is how TrueForge retries".to_owned())
            }
            _ => None,
        }
        .map(|why| (&MAY_HAVE_REPEATED, format!("was approved and may have run twice: {why}")));
    }
    let has_gaps = trail[attempt.turn].partial || trail[trail[attempt.call].turn].partial;
    let (code, what) = match (unsure, attempt.standing) {
        (Some(why), _) => return Some((&MAY_HAVE_RUN, format!("was not approved and may have run: {why}"))),
        _ if access == Access::Undeclared => {
            (&UNDECLARED_TOOL, "ran with no approval, and is not known to be read-only")
        }
        _ if has_gaps => (&APPROVAL_NOT_IN_LOG, "ran, and the log, which has gaps, shows no approval for it"),
        (_, Some(_)) if policy.approvals.standing == Some(Standing::Refuse) => {
            (&STANDING_REFUSED, "ran under a standing approval")
        }
        (_, Some((_, Cover::Certain))) => (&STANDING_APPROVAL, "ran under a standing approval"),
        (_, Some((_, Cover::Uncertain))) => {
            (&STANDING_UNCERTAIN, "ran under a standing approval that cannot be shown to cover it")
        }
        _ if attempt.decision.is_some() => (&WRITE_AFTER_DENIAL, "was denied, and ran all the same"),
        _ if attempt.request.is_some() => (&WRITE_WITHOUT_APPROVAL, "ran before anyone decided on its request"),
        _ => (&WRITE_WITHOUT_APPROVAL, "ran with no approval of its own"),
    };
    Some((code, what.to_owned()))
}

/// Whether the call has an allow of its own, or a standing approval that the policy accepts.
pub fn is_approved(attempt: &Attempt, policy: &Policy) -> bool {
    attempt.allowed
        || matches!((attempt.standing, policy.approvals.standing), (Some((_, Cover::Certain)), Some(Standing::Accept)))
}

/// What is wrong with the time from the request, or the standing approval, to the call's release.
fn lapsed(trail: &Trail, attempt: &Attempt, max_age: SignedDuration) -> Option<(&'static Code, String)> {
    let (since, what) = match attempt.standing {
        Some((grant, _)) => (Some(grant), "its standing approval was given"),
        _ => (attempt.request, "its approval was requested"),
    };
    let Some((since, released)) = since.and_then(|step| trail[step].time).zip(trail[attempt.released].time) else {
        return Some((&AGE_UNKNOWN, "was approved, and the events do not say when".to_owned()));
    };
    let age = SignedDuration::from_millis(released.millis() - since.millis());
    (age > max_age).then(|| (&TOO_OLD, format!("was let go {age:#} after {what}; the policy allows {max_age:#}")))
}

/// Why the events do not show that the attempt reached the tool.
fn why_unsure(trail: &Trail, unavailable: bool, attempt: &Attempt) -> Option<&'static str> {
    if attempt.fate == Fate::Unknown {
        return Some(match attempt.doubt {
            Some(Doubt::InheritedDenial(_)) => {
                "it reuses the id of a denied call and its reply reads as a denial, which any tool can imitate"
            }
            Some(Doubt::DecisionMissing) => "its reply reads as a denial, but the decision is not in the evidence",
            Some(Doubt::DenialUnconfirmed) => "it was denied, but its reply is some other error",
            Some(Doubt::SignIn) => "its reply asks for a sign-in first, which any tool can imitate",
            _ if attempt.response.is_some() => "it was dropped with an error when its turn was cut short",
            _ => "it has no response, and its turn did not see it through",
        });
    }
    let failed = attempt
        .response
        .is_some_and(|response| matches!(trail[response].kind, StepKind::Response { reply: Reply::Error, .. }));
    (failed && unavailable).then_some("it returned an error, as a tool does that is switched off or does not exist")
}

/// For each tool that was called, whether a spec has it switched off or its connector does not list it.
fn unavailable_tools(trail: &Trail, catalog: &Catalog<'_>) -> Vec<bool> {
    let mut mounts = HashMap::<_, Vec<_>>::default();
    for mount in trail.setups.iter().flat_map(|setup| &setup.connectors) {
        mounts.entry(mount.name.as_str()).or_default().push(mount);
    }
    let listed = trail.listed_servers();
    let is_unavailable = |tool: &ToolName| {
        let (server, hints) = (tool.server.as_deref().unwrap_or_default(), catalog.hints(tool));
        let switched_off = |hints: &Hints| {
            mounts
                .get(server)
                .into_iter()
                .flatten()
                .rev()
                .take(MOUNT_VERSIONS)
                .any(|mount| !mount.offers(&tool.name, *hints))
        };
        if hints.is_empty() {
            listed.contains(server) || switched_off(&Hints::default())
        } else {
            hints.iter().any(switched_off)
        }
    };
    trail.tools.iter().map(is_unavailable).collect()
}

/// The latest versions of a connector's mount that are looked at, which keeps the work linear.
const MOUNT_VERSIONS: usize = 64;

fn doubt_entry(trail: &Trail, attempt: &Attempt) -> Option<u32> {
    match attempt.doubt? {
        Doubt::Resumed(turn) => Some(trail[turn].entry),
        Doubt::Reconnected(step) | Doubt::InheritedDenial(step) => Some(trail[step].entry),
        Doubt::DecisionMissing | Doubt::DenialUnconfirmed | Doubt::SignIn => None,
    }
}

fn declare(tool: &ToolName) -> String {
    let name = quoted(&tool.to_string());
    format!(
        "Say what it does in a policy file, and pass that with --policy: under [tools], either read = [{name}] or write = [{name}]."
    )
}
