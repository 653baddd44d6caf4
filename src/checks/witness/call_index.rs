//! Which call of a session's events an arrival may be, on a connection whose id no session stored.

use super::arrival::Arrival;
use super::claims::{CallClaim, Claims};
use super::clock::{ClockOffset, Window};
use super::log::Witnessed;
use super::matching::Windows;
use super::share::{FitBasis, Share};
use crate::json::Digest;

/// Where nothing bounds the clocks, a call's content counts only if the clocks agree on its time this closely.
const FACE_VALUE: ClockOffset = ClockOffset::Stated(1000);

/// A turn, the witness's name for a connector, a tool, and the arguments. `None` is for any connector or arguments.
type TurnCallKey<'a> = (usize, Option<&'a str>, &'a str, Option<Digest>);

/// The calls that may have run, by the witness's clock.
pub(super) struct CallIndex<'a> {
    claims: &'a Claims,
    by_clock: Windows<TurnCallKey<'a>>,
    by_tool: Windows<TurnCallKey<'a>>,
    at_face_value: Option<Windows<TurnCallKey<'a>>>,
    /// With only so much of each call as is sure to be in the log too.
    loosely: Windows<TurnCallKey<'a>>,
    loosely_by_tool: Windows<TurnCallKey<'a>>,
}

impl<'a> CallIndex<'a> {
    pub fn new(claims: &'a Claims, share: &'a Share, log: &Witnessed) -> Self {
        let as_recorded = |call: &CallClaim| {
            let (connector, tool) = (share.served_as(claims.connector_of(call)), &*claims.tools[call.tool].name);
            ((call.turn, Some(connector), tool, call.arguments), call.window)
        };
        // Only a stored id shows that the witness knows a connector by another name.
        let loosely = |call: &CallClaim| {
            let ((turn, connector, tool, arguments), _) = as_recorded(call);
            let key = (turn, connector.filter(|name| log.serves(name)), tool, arguments.filter(|_| call.is_exact));
            (key, call.window_if_late())
        };
        let index = |spell: &dyn Fn(&CallClaim) -> (TurnCallKey<'a>, Window), clock: &ClockOffset, with_arguments| {
            let ran = claims.calls.iter().enumerate().filter(|(_, call)| call.may_have_run);
            Windows::new(ran.map(|(number, call)| {
                let ((turn, connector, tool, arguments), window) = spell(call);
                ((turn, connector, tool, arguments.filter(|_| with_arguments)), clock.at_witness(window), number)
            }))
        };
        Self {
            claims,
            by_clock: index(&as_recorded, &share.clock, true),
            by_tool: index(&as_recorded, &share.clock, false),
            at_face_value: (share.clock == ClockOffset::Unknown).then(|| index(&as_recorded, &FACE_VALUE, true)),
            loosely: index(&loosely, &share.clock, true),
            loosely_by_tool: index(&loosely, &share.clock, false),
        }
    }

    /// What says that the turn made this call, and whether that is timely.
    pub fn explain(&self, turn: usize, arrival: &Arrival) -> Option<(FitBasis, bool)> {
        let key = |arguments| (turn, arrival.tool.server.as_deref(), &*arrival.tool.name, arguments);
        let holding = |calls: &Windows<TurnCallKey<'_>>, arguments| calls.holding(&key(arguments), arrival.time);
        // Where either side has withheld the arguments, the tool's name says no more than the time does.
        let Some(arguments) = arrival.arguments else {
            return holding(&self.by_tool, None).map(|_| (FitBasis::Time, false));
        };
        let Some(call) = holding(&self.by_clock, Some(arguments)).map(|number| &self.claims.calls[number]) else {
            return holding(&self.by_clock, None).map(|_| (FitBasis::Time, false));
        };
        let sign =
            if call.has_result() && call.answer == arrival.answer { FitBasis::Result } else { FitBasis::Arguments };
        Some((sign, self.at_face_value.as_ref().is_none_or(|calls| holding(calls, Some(arguments)).is_some())))
    }

    /// Whether it may be a call of the turn that came late, under another name, or with other arguments than are kept.
    pub fn may_explain(&self, turn: usize, arrival: &Arrival) -> bool {
        let calls = if arrival.arguments.is_some() { &self.loosely } else { &self.loosely_by_tool };
        [arrival.tool.server.as_deref(), None].into_iter().any(|connector| {
            let key = |arguments| (turn, connector, &*arrival.tool.name, arguments);
            [arrival.arguments, None]
                .into_iter()
                .any(|arguments| calls.holding(&key(arguments), arrival.time).is_some())
        })
    }
}
