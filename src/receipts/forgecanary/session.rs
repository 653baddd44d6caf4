//! What only the session's events can show: the replays, and approval before the write.

use foldhash::{HashMap, HashSet};

use super::codes::{HISTORY, NOT_SHOWN, REPLAY};
use super::receipt::{CanaryDecision, CanaryJob, CanaryReceipt, DecisionStatus};
use super::stock::{ACTIVATE, ORDERS};
use crate::bundle::Content;
use crate::checks::{self, Catalog, Exempt, Seen, approvals, completeness};
use crate::error::Result;
use crate::finding::{Check, Code, Finding, Judgement};
use crate::json::{self, Doc, Json};
use crate::policy::Policy;
use crate::receipts::shape::{Checked, fault, found, is_small, require, says, sole};
use crate::trail::{Attempt, Fate, StepKind, Time, ToolName, Trail};
use crate::verify::{Outcome, Terms, Write};

const BASELINE: &str = "forgecanary-inventory-v1";
const CANDIDATE: &str = "forgecanary-inventory-v2";
const CONTROL: &str = "forgecanary-adapter-control";
const RESERVE: &str = "reserve_inventory";

/// Replays write to fixtures and are ungated by design; [`CanarySession::replay`] accounts for each of them.
const POLICY: &str = r#"
[tools]
read = ["forgecanary-inventory-v1/reserve_inventory", "forgecanary-inventory-v2/reserve_inventory"]
write = ["*/activate_compatibility_adapter"]
"#;

/// `is_current` says that the trail is all there is, so that what it lacks never happened.
pub fn check(receipt: &CanaryReceipt, trail: &Trail, is_current: bool, outcome: &mut Outcome) -> Result<()> {
    let (mut policy, judgement) = (Policy::parse(POLICY.as_bytes())?, &mut outcome.judgement);
    policy.tools.overrules_annotations = true;
    judgement.ran(Check::Completeness, completeness::check(trail));
    judgement.ran(Check::Approvals, approvals::check(trail, &policy, &Catalog::new(trail, &policy), &[]));
    outcome.writes = Write::all(trail, &policy);

    let mut calls: HashMap<_, Vec<_>> = trail.turns.iter().map(|turn| (trail.name(turn.id), Vec::new())).collect();
    for attempt in &trail.attempts {
        calls.entry(trail.turn_name(trail[attempt.call].turn)).or_default().push(attempt);
    }
    let session = CanarySession { trail, calls, is_whole: is_current && trail.gaps.is_empty() };
    judgement.ran(Check::Protocol, receipt.jobs.iter().filter_map(|job| found(session.job(job))));

    let is_activation = |attempt: &&Attempt| &*trail[attempt.tool].name == ACTIVATE;
    let mut decided = trail.attempts.iter().filter(is_activation).filter(|attempt| attempt.decision.is_some());
    let history = (1..).zip(&receipt.approval_history);
    judgement.ran(
        Check::Approvals,
        history.filter_map(|(number, stated)| found(session.decision(number, stated, decided.next()))),
    );
    // After a denial the operator may ask again, and the denial's receipt stays true.
    let next = decided.next();
    if let Some(next) = next {
        let decided_at = next.decision.and_then(|decision| trail[decision].time);
        if receipt.is_approved() || decided_at <= Time::of(receipt.created_at) {
            judgement.add(approvals::about(trail, next, &NOT_SHOWN, "was decided on once more than the receipt says"));
        } else {
            judgement
                .note("The session went on to another decision after this receipt, so the case may have a later one.");
        }
    }

    let replays: HashSet<_> = receipt.jobs.iter().flat_map(CanaryJob::turns).flatten().collect();
    let covered = trail.attempts.iter().take_while(|attempt| next.is_none_or(|next| attempt.call < next.call));
    let strays = covered.filter(|attempt| {
        trail[attempt.tool].server.is_some()
            && !is_activation(attempt)
            && !replays.contains(trail.turn_name(trail[attempt.call].turn))
    });
    judgement.ran(
        Check::Protocol,
        strays.map(|attempt| approvals::about(trail, attempt, &REPLAY, "was called outside any replay")),
    );
    Ok(())
}

/// The caller's rules, on top of the format's. Replays stay excused unless the policy names their tool.
pub fn check_policy(terms: &Terms, trail: &Trail, seen: &Seen, judgement: &mut Judgement) {
    let mut tools = [BASELINE, CANDIDATE].map(|server| ToolName::on(server, RESERVE)).to_vec();
    tools.retain(|tool| terms.policy.tools.access(tool).is_none());
    let mut general = Judgement::default();
    checks::conduct(trail, &terms.policy, seen, terms.now, Exempt { commands: true, tools: &tools }, &mut general);
    // The format's own rules have reported on the activation already.
    judgement.merge_new(general, |_| true);
}

struct CanarySession<'t> {
    trail: &'t Trail,
    /// By the id of the turn that made them.
    calls: HashMap<&'t str, Vec<&'t Attempt>>,
    is_whole: bool,
}

/// A call's arguments and its result.
type Transcript<'t> = [Doc<'t>; 2];

impl<'t> CanarySession<'t> {
    fn lacking(&self, code: &'static Code) -> &'static Code {
        if self.is_whole { code } else { &NOT_SHOWN }
    }

    fn require(&self, attempt: &Attempt, holds: bool, code: &'static Code, otherwise: &str) -> Checked {
        if holds { Ok(()) } else { Err(approvals::about(self.trail, attempt, code, otherwise).into()) }
    }

    fn parse(&self, attempt: &Attempt, content: Content<&'t str>, code: &'static Code) -> Checked<Doc<'t>> {
        let about = |code, what| Box::new(approvals::about(self.trail, attempt, code, what));
        match content {
            Content::Present(text) => Doc::parse(text)
                .ok()
                .filter(|doc| is_small(doc.root()))
                .ok_or_else(|| about(code, "has arguments or a result that is not JSON, or is too large")),
            Content::Withheld => Err(about(&NOT_SHOWN, "has its arguments or its result withheld")),
            Content::Absent => Err(about(&NOT_SHOWN, "has no result in the events")),
        }
    }

    fn job(&self, job: &CanaryJob) -> Checked {
        let [baseline, candidate, repaired] = job.turns();
        let baseline = self.replay(job, baseline, BASELINE)?;
        let repaired = job.repaired_protocol_equal.map(|stated| (repaired, "repairedProtocolEqual", stated));
        [(candidate, "protocolEqual", job.protocol_equal)].into_iter().chain(repaired).try_for_each(
            |(turn, name, stated)| {
                let other = self.replay(job, turn, CANDIDATE)?;
                let equal = baseline
                    .iter()
                    .zip(&other)
                    .all(|(one, other)| json::differences(one.root(), other.root()).is_empty());
                require(
                    equal == stated,
                    &REPLAY,
                    format_args!("job {} has {name} {stated}, and its events give {equal}", job.order_id),
                )
            },
        )
    }

    /// The one call of a replay's turn.
    fn replay(&self, job: &CanaryJob, turn: Option<&str>, server: &str) -> Checked<Transcript<'t>> {
        let turn =
            turn.ok_or_else(|| fault(&NOT_SHOWN, format_args!("job {} names no turn for a replay", job.order_id)))?;
        let in_turn = |code, what| {
            Box::new(Finding::new(code, format_args!("a replay of {} {what}", job.order_id)).in_turn(turn))
        };
        let calls = self.calls.get(turn).ok_or_else(|| in_turn(self.lacking(&REPLAY), "is not in the session"))?;
        let code = if calls.is_empty() { self.lacking(&REPLAY) } else { &REPLAY };
        let attempt = *sole(calls).ok_or_else(|| in_turn(code, "did not make exactly one call"))?;
        let right_tool = self.trail[attempt.tool] == ToolName::on(server, RESERVE);
        self.require(attempt, right_tool, &REPLAY, &format!("was called in place of {server}/{RESERVE}"))?;
        let arguments = self.parse(attempt, self.trail.arguments(attempt), &REPLAY)?;
        let own = arguments.root();
        let as_ordered = ORDERS.iter().filter(|order| order.0 == job.order_id).all(|(_, sku, quantity, _)| {
            says(own, "/sku", sku) && own.get("quantity").map(Json::to_value) == Some((*quantity).into())
        });
        let right_order = says(own, "/order_id", &job.order_id) && as_ordered;
        self.require(attempt, right_order, &REPLAY, &format!("was not called with order {}", job.order_id))?;
        Ok([arguments, self.parse(attempt, self.trail.result(attempt), &REPLAY)?])
    }

    /// The receipt's decision is the session's decision in the same place.
    fn decision(&self, number: usize, stated: &CanaryDecision, attempt: Option<&Attempt>) -> Checked {
        let trail = self.trail;
        let attempt = attempt
            .ok_or_else(|| fault(self.lacking(&HISTORY), format_args!("decision {number} is not in the session")))?;
        let check = |holds, otherwise: &str| {
            self.require(attempt, holds, &HISTORY, &format!("{otherwise} decision {number} says"))
        };
        let call = trail[attempt.call];
        let same_call = matches!(call.kind, StepKind::Call(own) if trail.name(own.id) == stated.tool_call_id)
            && trail.name(call.thread) == stated.thread_id
            && trail[attempt.tool].server.as_deref() == Some(CONTROL);
        check(same_call, "was decided on in another call than")?;
        check(attempt.allowed == (stated.status == DecisionStatus::Allowed), "was not decided as")?;
        let arguments = self.parse(attempt, trail.arguments(attempt), &HISTORY)?;
        check(
            !arguments.root().holds_repeated_key() && arguments.root().to_value() == stated.arguments,
            "had other arguments than",
        )?;
        if stated.status == DecisionStatus::Denied {
            let refused = attempt.fate == Fate::Denied && attempt.response.is_some();
            return self.require(attempt, refused, &NOT_SHOWN, "was denied, but not answered with the denial");
        }
        let result = self.parse(attempt, trail.result(attempt), &HISTORY)?;
        let same_states = says(result.root(), "/previous_state_hash", &stated.adapter_state_hash_before)
            && says(result.root(), "/current_state_hash", &stated.adapter_state_hash_after);
        check(same_states, "did not report the states that")
    }
}
