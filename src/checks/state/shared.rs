//! One state across all the sessions that are verified together.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::HashMap;

use super::NOT_COMPARED;
use super::changes::{self, ChangeCause, StateChange};
use super::clock::CallTime;
use super::ledger::{GapKind, Ledger, SessionAct, SessionNumber, StateCalls};
use super::observed::{AttemptId, Observed, SoundReading, StateCall, StateCallKind, WriteDoubt};
use super::outside::Outside;
use crate::finding::{Check, Finding, Judgement};
use crate::json::Digest;
use crate::phrases::counted;
use crate::policy::State;
use crate::trail::Span;

/// Stands for the witness, where a session is expected.
const WITNESS: SessionNumber = SessionNumber::MAX;

/// One session's part in a state's history.
#[derive(Clone, Copy)]
pub struct Contribution<'s> {
    pub session: Option<&'s str>,
    pub observed: Option<&'s Observed>,
    /// The rule applies to this session. If not, what it did still explains a change, or is reported for the set.
    pub is_held_to_it: bool,
    pub is_redacted: bool,
}

impl Contribution<'_> {
    fn is_judged_here(&self) -> bool {
        self.is_held_to_it && self.observed.is_some_and(asks_one_question)
    }
}

pub struct SharedState {
    acts: Arc<StateCalls>,
    /// By question, since only readings with the same tool and arguments can be compared.
    ledgers: BTreeMap<u64, Ledger>,
    /// The question with the most readings, which serves the sessions that took none.
    commonest: u64,
    /// The changes that are reported for one session.
    changes: HashMap<SessionNumber, Vec<StateChange>>,
    /// Where the witness saw a session's write, by the session and the number of its attempt.
    witnessed: HashMap<(SessionNumber, u32), Span>,
}

impl SharedState {
    /// Adds to `judgement` the changes that are no one session's, among those in a window that `applies` accepts.
    pub fn new(
        state: &State,
        sessions: &[Contribution<'_>],
        outside: &Outside,
        applies: impl Fn(Span) -> bool,
        judgement: &mut Judgement,
    ) -> Self {
        let observed = || sessions.iter().zip(0..).filter_map(|(part, id)| Some((id, part.observed?)));
        let (witnessed, hidden) = outside_writes(state, outside);
        let acts = observed().flat_map(|(id, observed)| observed.acts.iter().map(move |act| (id, *act)));
        let acts = acts.map(|(id, act)| (id, as_witnessed(&witnessed, id, act)));
        let gaps = observed().filter_map(|(id, observed)| Some((observed.gap?, GapKind::Events(id))));
        let read_at = observed().flat_map(|(_, observed)| &observed.readings).map(|(span, _)| *span);
        let gaps = gaps.chain(outside.unrecorded.spans(read_at).map(|span| (span, GapKind::Unrecorded)));
        let acts = Arc::new(StateCalls::new(acts.chain(hidden.into_iter().map(|act| (WITNESS, act))), gaps));

        let mut by_question = BTreeMap::<_, Vec<_>>::from([(0, Vec::new())]);
        let mut add = |id, &(span, reading): &(Span, SoundReading)| {
            by_question.entry(reading.question).or_default().push((span, (id, reading)));
        };
        for (id, observed) in observed().filter(|(_, observed)| asks_one_question(observed)) {
            observed.readings.iter().for_each(|reading| add(id, reading));
        }
        outside
            .readings
            .iter()
            .filter(|(number, _)| *number == state.number)
            .for_each(|(_, reading)| add(WITNESS, reading));
        let ledgers: BTreeMap<_, _> = (by_question.into_iter())
            .map(|(question, readings)| (question, Ledger::new(Arc::clone(&acts), readings.into_iter())))
            .collect();

        let mut changes = HashMap::<_, Vec<_>>::default();
        let judged_writes = outside.writes.iter().filter(|(_, write)| write.is_judged_in_session);
        let (judged_writes, mut left_to_witness): (BTreeSet<_>, _) =
            (judged_writes.map(|(_, write)| write.span).collect(), 0);
        for change in ledgers.values().flat_map(changes::unexplained).filter(|change| applies(change.window)) {
            match probed_write(&change) {
                // One write is one finding, so that one acceptance covers it.
                Some(write) if judged_writes.contains(&write) => {
                    left_to_witness += 1;
                    continue;
                }
                Some(_) if outside.is_beyond_record(change.window) => continue,
                _ => {}
            }
            match change.session().filter(|id| sessions.get(*id as usize).is_some_and(Contribution::is_judged_here)) {
                Some(id) => changes.entry(id).or_default().push(change),
                None => judgement.add(finding(state, sessions, &change)),
            }
        }
        if let Some(finding) = withheld_readings(state, sessions, outside) {
            judgement.rests_on_redacted(true);
            judgement.add(finding);
        }
        if left_to_witness > 0 {
            let (name, writes) = (state.name(), counted(left_to_witness, "write"));
            judgement.note(format_args!("The state {name} changed across {writes} that the witness check reports."));
        } else if ledgers.values().any(|ledger| ledger.len() > 1) {
            judgement.ran(Check::State, []);
            judgement.note(super::note_on(state, ledgers.values().map(Ledger::len).sum()));
        }
        let commonest = ledgers.iter().max_by_key(|(_, ledger)| ledger.len()).map_or(0, |(question, _)| *question);
        Self { acts, ledgers, commonest, changes, witnessed }
    }

    /// The ledger that a session is judged by. `None` if its own readings cannot all be compared.
    pub(super) fn ledger_for(&self, observed: &Observed) -> Option<&Ledger> {
        let question = observed.readings.first().map_or(self.commonest, |(_, reading)| reading.question);
        self.ledgers.get(&question).filter(|_| asks_one_question(observed))
    }

    /// Whether another session has, or may have, an approved write within `span`.
    pub(super) fn has_other_writer(&self, session: SessionNumber, span: Span) -> bool {
        let mut approved = self.acts.approved.around(span).iter().filter(|(own, _)| own.overlaps(span));
        let mut gaps = self.acts.gaps.around(span).iter().filter(|(own, _)| own.overlaps(span));
        approved.any(|item| self.acts.write(item).0 != session) || gaps.any(|(_, gap)| *gap != GapKind::Events(session))
    }

    pub(super) fn changes_of(&self, session: SessionNumber) -> &[StateChange] {
        self.changes.get(&session).map_or(&[], Vec::as_slice)
    }

    /// The act as the ledger has it.
    pub(super) fn placed(&self, session: SessionNumber, act: StateCall) -> StateCall {
        as_witnessed(&self.witnessed, session, act)
    }
}

/// The write with no event that a change came across, if the witness read the state just before and after it.
fn probed_write(change: &StateChange) -> Option<Span> {
    let (session, write) = change.act.filter(|_| matches!(change.cause, ChangeCause::DoubtedWrite(_)))?;
    ([change.old.0, change.new.0, session] == [WITNESS; 3]).then_some(write.placed.span)
}

/// A withheld reading may hide a change of the set's. Its own session cannot be relied on to report that, since
/// a filter may leave it out, or the rule may not apply to it.
fn withheld_readings(state: &State, sessions: &[Contribution<'_>], outside: &Outside) -> Option<Finding> {
    let withholds = |part: &&Contribution<'_>| part.is_redacted && part.observed.is_some_and(|own| own.lacks_readings);
    let in_sessions = Some(sessions.iter().filter(withholds).count()).filter(|count| *count > 0);
    let in_log = outside.withheld.contains(&state.number).then(|| "the witness's log".to_owned());
    let places: Vec<_> = in_sessions.map(|count| counted(count, "session")).into_iter().chain(in_log).collect();
    let message = format!("readings of {} are withheld from {}", state.name(), places.join(" and "));
    (!places.is_empty()).then(|| Finding::new(&NOT_COMPARED, message).because_withheld(true))
}

fn asks_one_question(observed: &Observed) -> bool {
    observed.readings.array_windows().all(|[(_, one), (_, next)]| one.question == next.question)
}

/// The witness reads the state just before and after a write, within the span that the events give that write.
/// So its own, narrower span is used.
fn as_witnessed(witnessed: &HashMap<(SessionNumber, u32), Span>, session: SessionNumber, act: StateCall) -> StateCall {
    let span = witnessed.get(&(session, act.attempt)).filter(|_| act.is_write());
    span.map_or(act, |span| StateCall { placed: CallTime::exactly(*span), ..act })
}

/// The spans of the writes that the sessions' events account for, and the other writes.
fn outside_writes(state: &State, outside: &Outside) -> (HashMap<(SessionNumber, u32), Span>, Vec<StateCall>) {
    let (mut witnessed, mut hidden) = (HashMap::default(), Vec::new());
    for (_, write) in outside.writes.iter().filter(|(number, _)| *number == state.number) {
        witnessed.extend(write.made_by.iter().map(|attempt| (*attempt, write.span)));
        if write.made_by.is_empty() {
            // Where it is shown to have had no allow, the `witness` check fails it.
            let kind =
                StateCallKind::Write { approved: false, doubt: Some(WriteDoubt::DecisionMissing), has_result: true };
            let (placed, id) = (CallTime::exactly(write.span), AttemptId::default());
            hidden.push(StateCall { placed, id, attempt: 0, entry: write.entry, kind });
        }
    }
    (witnessed, hidden)
}

fn finding(state: &State, sessions: &[Contribution<'_>], change: &StateChange) -> Finding {
    let place = |id: SessionNumber, entry: u32| match sessions.get(id as usize) {
        Some(part) => format!("entry {entry} of session {}", part.session.unwrap_or("with no id")),
        None => format!("entry {entry} of the witness's log"),
    };
    let call = change.act.map(|(id, act)| format!("the call at {}", place(id, act.entry))).unwrap_or_default();
    let [old, new] = [change.old, change.new].map(|(id, reading)| place(id, reading.entry));
    let (from, to) = (change.window.start.timestamp(), change.window.end.timestamp());
    let readings = format!(": it was read at {from} ({old}) and at {to} ({new})");
    let finding = change.finding(state, call, &readings);
    let identity = [finding.code.name, state.name(), &old, &new].join("\n");
    let identity = format!("{identity}\n{from} {}\n{to} {}", change.old.1.value, change.new.1.value);
    // A withheld reading has a finding of its own, which cannot be accepted. A withheld grant has none here.
    let is_redacted = |(id, _): SessionAct| sessions.get(id as usize).is_some_and(|part| part.is_redacted);
    let may_lack_grant = change.cause == ChangeCause::DoubtedWrite(WriteDoubt::OnlyStanding);
    finding.because_withheld(may_lack_grant && change.act.is_some_and(is_redacted)).bound_to(Digest::of(identity))
}
