//! Where on a branch something may be missing, so that a gap excuses only what it could hold.
//!
//! A call's request and decision lie between the call and its response. A standing approval can lie anywhere
//! before the response.

use foldhash::HashSet;

use super::state::{Branch, Mark, OpenCall, ThreadCall, Tick};
use crate::trail::{Attempt, GapKind, Hole, Step, StepId, StepKind, Trail, TurnId};

pub(super) struct Holes<'t> {
    trail: &'t Trail,
    illegible: HashSet<u32>,
    /// The ids that several calls have. Empty unless a log has lost the start of a turn.
    reused: HashSet<ThreadCall>,
}

impl<'t> Holes<'t> {
    pub fn new(trail: &'t Trail) -> Self {
        let illegible = trail.gaps.iter().filter(|gap| gap.kind == GapKind::Illegible).map(|gap| gap.entry);
        let (mut seen, mut reused) = (HashSet::default(), HashSet::default());
        if trail.imported && trail.turns.iter().any(|turn| turn.start_unknown) {
            let keys = trail.steps.iter().filter_map(|step| match step.kind {
                StepKind::Call(call) => Some((step.thread, call.id)),
                _ => None,
            });
            reused.extend(keys.filter(|key| !seen.insert(*key)));
        }
        Self { trail, illegible: illegible.collect(), reused }
    }

    /// Notes how a turn begins, before its first step.
    pub fn enter(&self, branch: &mut Branch, turn: TurnId, now: Tick) {
        if self.trail[turn].start_unknown || self.illegible.contains(&self.trail[turn].entry) {
            branch.marks.insert(Mark::Hole, now);
        }
    }

    pub fn pass(&self, branch: &mut Branch, id: StepId, step: &Step, now: Tick) {
        if !self.illegible.is_empty() && self.illegible.contains(&step.entry) {
            branch.marks.insert(Mark::Hole, now);
        }
        // A server lists every event. Only a log can lose a line and keep its neighbours.
        if self.trail.imported {
            let mark = match step.kind {
                StepKind::Decision { .. } | StepKind::Answer { .. } | StepKind::UserMessage { .. } => Mark::Answer,
                StepKind::Grant(index) if !self.trail.grants[index as usize].listed_only => Mark::Answer,
                StepKind::Other { event_type } if self.trail.name(event_type) == "turn.done" => {
                    branch.marks.insert(Mark::End, now);
                    Mark::Wait
                }
                StepKind::Other { .. } if self.trail.is_pause(id) => Mark::Wait,
                StepKind::Other { event_type } if self.trail.name(event_type) == "turn.update" => Mark::Resume,
                _ => return,
            };
            branch.marks.insert(mark, now);
        }
    }

    /// Notes a request or a decision that names no waiting call. In a log it may be another call's, garbled.
    pub fn stray(&self, branch: &mut Branch, now: Tick) {
        if self.trail.imported {
            branch.marks.insert(Mark::Hole, now);
        }
    }

    /// Notes a call that got its response. If its approval is missing, that may have been a standing one.
    pub fn settled(&self, branch: &mut Branch, attempt: &Attempt) {
        if attempt.hole == Some(Hole::AfterCall) && branch.marks.get(Mark::Hole).is_none() {
            let is_partial = self.trail[attempt.turn].partial || self.trail[self.trail[attempt.call].turn].partial;
            branch.marks.insert(if is_partial { Mark::Hole } else { Mark::LostApproval }, 0);
        }
    }

    /// Whether a log goes on past a call's request, with no decision on it.
    pub fn skips_decision(&self, branch: &Branch, (thread, _): ThreadCall, open: OpenCall) -> bool {
        let went_on = branch.marks.get(Mark::Resume).max(branch.latest_message.get(thread)) > Some(open.made);
        self.trail.imported && open.request.is_some() && open.decision.is_none() && went_on
    }

    /// Whether a response in `turn` may answer another call with this id. Turns that lost their starts are read
    /// as one, though each may have continued any branch.
    pub fn may_answer_another(&self, branch: &Branch, key: ThreadCall, open: OpenCall, turn: TurnId) -> bool {
        self.reused.contains(&key)
            && self.trail[turn].start_unknown
            && self.trail[open.step].turn == turn
            && branch.marks.get(Mark::End) > Some(open.made)
    }

    /// What may be missing for a call that is being settled in `turn`. A standing approval explains a request with no decision.
    pub fn around(&self, branch: &Branch, open: OpenCall, turn: TurnId, has_grant: bool) -> Option<Hole> {
        let trail = self.trail;
        let hole = branch.marks.get(Mark::Hole);
        let undecided = open.request.is_some() && open.decision.is_none() && !has_grant;
        let unanswered_wait = branch.marks.get(Mark::Wait) > branch.marks.get(Mark::Answer).max(Some(open.made));
        let is_after_call = hole > Some(open.made)
            || trail[turn].partial
            || trail[trail[open.step].turn].partial
            || (trail.imported && (undecided || unanswered_wait));
        let earlier = hole.or(branch.marks.get(Mark::LostApproval));
        if is_after_call { Some(Hole::AfterCall) } else { earlier.map(|_| Hole::BeforeCall) }
    }
}
