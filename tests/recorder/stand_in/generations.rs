//! How TrueForge's releases differ, and what each upgrade does to stored sessions. Only the first was
//! observed: the others are read from the makers' source, SDK and guides.

use serde_json::{Value, json};

use super::Forge;

/// A release of each generation: the first; JSON health and paged agents; `model` on messages; turns that pause.
pub const GENERATIONS: [&str; 4] = ["0.1.4", "0.2.1", "0.180.0", "0.185.1"];

pub(super) fn model() -> Value {
    json!({"name": "scripted/script"})
}

impl Forge {
    /// Whether it is 0.`minor` or later.
    pub(super) fn is_from(&self, minor: u32) -> bool {
        self.version.split('.').nth(1).unwrap().parse::<u32>().unwrap() >= minor
    }

    /// Turns pause in place, and a pause or a turn's end moves the session's time.
    pub fn pauses(&self) -> bool {
        self.is_from(185)
    }

    /// Runs the migrations between its version and `version`. None moves a session's time.
    pub fn upgrade(&mut self, version: &'static str) {
        let before = [180, 185].map(|minor| self.is_from(minor));
        self.version = version;
        if !before[0] && self.is_from(180) {
            let last_turns = self.sessions.values_mut().filter_map(|stored| stored.turns.last_mut());
            let messages = last_turns.flat_map(|(_, events)| events).filter(|event| event["type"] == "model.message");
            messages.for_each(|message| message["model"] = model());
        }
        if !before[1] && self.is_from(185) {
            self.sessions.values_mut().filter_map(|stored| stored.turns.last_mut()).for_each(reopen);
            let inline = self.sessions.values_mut().filter_map(|stored| stored.object.pointer_mut("/agent/spec"));
            for spec in inline.chain(self.agents.values_mut().map(|agent| &mut agent["manifest"])) {
                spec["model"]["type"] = "fixed".into();
                spec["config"]["sandbox"]["environment_name"] = "default".into();
            }
        }
    }
}

/// A leaf that ended waiting is paused, and its last event keeps its id.
fn reopen((turn, events): &mut (Value, Vec<Value>)) {
    if turn["state"]["required_actions"][0].is_object() {
        turn["state"] = json!({"status": "paused", "metrics": {"total_tokens": 9}});
        let last = events.last_mut().unwrap();
        (last["type"], last["state"]) = ("turn.update".into(), turn["state"].clone());
    }
}
