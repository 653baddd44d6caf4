//! Whether a standing approval covers a write that has no event.
//!
//! A script's call goes through the same gate as the model's, and the gate asks only whether the latest standing
//! approval on the branch for that connector and tool has expired.

use foldhash::{HashMap, HashSet};

use super::clock::Window;
use super::matching::Windows;
use super::pairing::Pairing;
use crate::trail::{Expiry, Grant, Landmarks, Lineage, StepId, StepKind, Time, ToolName, Trail};

/// How long a call may take from the gate to the witness.
const ON_ITS_WAY: i64 = 1000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Granted {
    /// This grant was in force when the call arrived.
    Surely(StepId),
    Perhaps,
    No,
}

/// A connector and a tool. `None` may be any tool.
type GrantTarget<'p> = (&'p str, Option<&'p str>);

pub(super) struct Grants<'p> {
    pairing: &'p Pairing<'p>,
    /// When each may have been in force, on whichever branch, by the witness's clock.
    anywhere: Windows<GrantTarget<'p>>,
    /// The events that gave them.
    given: HashMap<GrantTarget<'p>, (Vec<StepId>, Landmarks<'p>)>,
    /// Those that were only listed, or whose tool is withheld.
    unplaced: HashSet<GrantTarget<'p>>,
    /// By start, when each turn's commands could call, and the latest end of all those before it.
    scripted: Vec<(Window, i64)>,
}

impl<'p> Grants<'p> {
    pub fn new(pairing: &'p Pairing<'p>, lineage: &'p Lineage<'p>) -> Self {
        let Pairing { trail, claims, clock, .. } = pairing;
        let (mut windows, mut given, mut unplaced) = (Vec::new(), HashMap::<_, Vec<_>>::default(), HashSet::default());
        for step in (0..trail.steps.len()).map(StepId::at) {
            let Some(grant) = grant_at(trail, step) else { continue };
            let target = (trail.name(grant.server), grant.tool.map(|tool| trail.name(tool)));
            let time = trail[step].time.filter(|_| !grant.listed_only);
            let start = time.map_or(i64::MIN, |time| pairing.at_witness(time).start);
            let end = match grant.expiry {
                Expiry::At(end) => pairing.at_witness(end).end + ON_ITS_WAY,
                Expiry::Never | Expiry::Unknown => i64::MAX,
            };
            windows.push((target, Window::new(start, end), 0));
            if grant.listed_only || grant.tool.is_none() {
                unplaced.insert(target);
            } else {
                given.entry(target).or_default().push(step);
            }
        }
        let mut turns: Vec<_> = claims.turns.iter().filter_map(|turn| Some(clock.at_witness(turn.commands?))).collect();
        turns.sort_unstable();
        let with_earlier_end = |end: &mut i64, turn: Window| Some((turn, std::mem::replace(end, turn.end.max(*end))));
        let indexed = |(target, steps): (_, Vec<_>)| {
            let landmarks = lineage.landmarks(steps.iter().copied());
            (target, (steps, landmarks))
        };
        Self {
            pairing,
            anywhere: Windows::new(windows.into_iter()),
            given: given.into_iter().map(indexed).collect(),
            unplaced,
            scripted: turns.into_iter().scan(i64::MIN, with_earlier_end).collect(),
        }
    }

    /// For a call that arrived at `time`. `command` is the attempt that was running then, if one was.
    pub fn over(&self, tool: &'p ToolName, time: i64, command: Option<usize>) -> Granted {
        let connector = tool.server.as_deref().unwrap_or_default();
        let [any, own] = [None, Some(&*tool.name)].map(|name| (connector, name));
        if [any, own].iter().all(|target| self.anywhere.holding(target, time).is_none()) {
            return Granted::No;
        }
        let command = command.filter(|_| self.is_in_one_turn(time) && !self.unplaced.contains(&any));
        command.and_then(|command| self.on_branch(own, time, command)).unwrap_or(Granted::Perhaps)
    }

    /// Whether the commands of only one turn could call then, so that the branch is known.
    fn is_in_one_turn(&self, time: i64) -> bool {
        let started = &self.scripted[..self.scripted.partition_point(|(turn, _)| turn.start <= time)];
        started.last().is_some_and(|(turn, earlier_end)| turn.holds(time) && *earlier_end < time)
    }

    /// `None` if the events or the bounds on the clocks leave it open.
    fn on_branch(&self, target: GrantTarget<'p>, time: i64, command: usize) -> Option<Granted> {
        let (pairing, trail) = (self.pairing, self.pairing.trail);
        let command = &trail.attempts[command];
        let ended = command.response.or_else(|| trail[command.turn].steps().last())?;
        let latest = self.given.get(&target).and_then(|(steps, marks)| Some(steps[marks.before(ended)?.index]));
        let not_granted = (!self.unplaced.contains(&target)).then_some(Granted::No);
        let Some(step) = latest else { return not_granted };
        let came_first = step < command.call || pairing.at_witness(trail[step].time?).end < time;
        match grant_at(trail, step).filter(|_| came_first)?.expiry {
            Expiry::Never => Some(Granted::Surely(step)),
            Expiry::At(end) if time < pairing.at_witness(end).start => Some(Granted::Surely(step)),
            Expiry::At(end) if time > pairing.at_witness(end).end + ON_ITS_WAY => not_granted,
            Expiry::At(_) | Expiry::Unknown => None,
        }
    }
}

pub(super) fn grant_at(trail: &Trail, step: StepId) -> Option<Grant> {
    let StepKind::Grant(index) = trail[step].kind else { return None };
    Some(trail.grants[index as usize])
}

impl Pairing<'_> {
    /// All that the witness's clock may have shown at this time by the server's.
    pub fn at_witness(&self, time: Time) -> Window {
        self.clock.at_witness(Window::new(time.millis(), time.millis()))
    }
}
