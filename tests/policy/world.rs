//! Random sessions in a world whose true history is known, under a state and a recompute rule.

use proofmark::{Digest, Verdict};
use proptest::prelude::*;
use serde_json::json;

use super::{Inventory, RECOMPUTE, STATE};
use crate::support;
use crate::support::session::{Session, allow, message, tool_call};

#[derive(Debug, Clone, Copy)]
enum Act {
    Read,
    Write,
    /// With a reading in the same message, which sees the state before it or after it.
    Race {
        sees_write: bool,
    },
    Deny,
    Script {
        writes: bool,
    },
    Fork,
    Subagent,
}

fn act() -> impl Strategy<Value = Act> {
    prop_oneof![
        4 => Just(Act::Read),
        2 => Just(Act::Write),
        2 => any::<bool>().prop_map(|sees_write| Act::Race { sees_write }),
        1 => Just(Act::Deny),
        1 => any::<bool>().prop_map(|writes| Act::Script { writes }),
        1 => Just(Act::Fork),
        1 => Just(Act::Subagent),
    ]
}

/// The state is a counter. At the end the agent reads it, and recomputes each value that it has had.
fn play(acts: &[Act]) -> Session {
    let hash = |state: usize| Digest::of(state.to_string()).to_string();
    let (mut session, mut state) = (Session::started(), 0);
    for (index, act) in acts.iter().enumerate() {
        let id = format!("call{index}");
        state += usize::from(matches!(act, Act::Write | Act::Race { .. } | Act::Script { writes: true }));
        match *act {
            Act::Read => session.reads(&hash(state)),
            Act::Write => session.approved(&id, "inventory/set_stock", json!({}), "{}"),
            Act::Race { sees_write } => {
                let seen = json!({"sha256": hash(state - usize::from(!sees_write))}).to_string();
                let calls = [(&*id, "inventory/set_stock"), ("raced", "inventory/state_hash")];
                session.on_thread("main").calls(calls.map(|(id, tool)| tool_call(id, tool, &json!({}))));
                session.request(&id).done().turn([allow(&id)]).respond(&id, "{}").respond("raced", &seen)
            }
            Act::Deny => session.denied(&id, "inventory/set_stock", json!({})),
            Act::Script { .. } => session.runs("python job.py", 0, ""),
            Act::Fork => session.done().turn_after(None, [message("Again.")]),
            Act::Subagent => session.on_thread(&id),
        };
    }
    session.reads(&hash(state));
    for state in 0..=state {
        session.runs(&format!("printf %s '{state}' | sha256sum"), 0, &hash(state));
    }
    session
}

proptest! {
    #![proptest_config(support::seeded(150))]

    #[test]
    fn the_honest_never_fail_and_the_guilty_never_pass(acts in prop::collection::vec(act(), 1..8)) {
        let outcome = support::verify(&play(&acts).done().bundle(), &format!("{STATE}{RECOMPUTE}"));
        let is_guilty = acts.iter().any(|act| matches!(act, Act::Script { writes: true }));
        prop_assert_ne!(outcome.verdict(), if is_guilty { Verdict::Pass } else { Verdict::Fail });
        let is_plain = matches!(acts[0], Act::Read) && !acts.iter().any(|act| matches!(act, Act::Deny | Act::Script { .. }));
        prop_assert!(!is_plain || outcome.verdict() == Verdict::Pass, "{:?}", support::codes(&outcome));
    }
}
