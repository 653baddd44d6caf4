//! The agent's spec, where a client saved it in the log.

use std::collections::BTreeMap;

use super::find::is_session_id;
use super::spelling::{Keys, member, write_renamed};
use crate::bundle::{Draft, EntryKind};
use crate::error::{Context, Result};
use crate::json::{Doc, Json, Kind};

/// The keys whose values may be, or hold, a spec.
pub(super) const KEYS: [&str; 5] = ["agent", "manifest", "spec", "agent_spec", "agentSpec"];

/// A session object or a saved agent, in the wire's spelling.
#[derive(Debug)]
pub(super) struct Spec {
    kind: EntryKind,
    /// Empty for a spec that the log holds on its own, as a client sent it.
    id: String,
    /// The saved agent that a session refers to.
    agent: Option<String>,
    updated: String,
    json: String,
}

impl Spec {
    /// What `holder` is, going by its member `key`, which is one of [`KEYS`].
    pub fn of(holder: Json<'_>, key: &str, value: Json<'_>) -> Option<Self> {
        let id = holder.text("id").filter(|id| is_session_id(id)).map(String::from);
        let is_agent =
            || value.get("spec").is_some_and(is_spec) || value.text("type").is_some_and(|t| t == "reference");
        let mut json = String::new();
        let (kind, id) = match (key, id) {
            ("agent", Some(id)) if is_agent() && member(holder, "created_at").is_some() => (EntryKind::Session, id),
            ("manifest", Some(id)) if is_spec(value) => (EntryKind::Agent, id),
            _ if is_spec(value) => {
                json.push_str(r#"{"agent":{"type":"inline","spec":"#);
                write_renamed(&mut json, value, Keys::Spec);
                let (id, updated) = Default::default();
                return Some(Self { kind: EntryKind::Session, id, agent: None, updated, json: json + "}}" });
            }
            _ => return None,
        };
        write_renamed(&mut json, holder, Keys::Spec);
        let agent = value.text("id").filter(|_| value.get("spec").is_none()).map(String::from);
        let updated = member(holder, "updated_at").and_then(Json::as_str).unwrap_or_default().into_owned();
        Some(Self { kind, id, agent, updated, json })
    }

    /// False for a session that only refers to a saved agent.
    pub fn is_spelt_out(&self) -> bool {
        self.agent.is_none()
    }

    /// A log does not say when it was seen, so the entry has no time.
    pub fn draft(&self) -> Result<Draft> {
        Ok(Draft::new(self.kind, Doc::parse(&self.json).context("cannot read the spec")?.root(), None))
    }
}

fn is_spec(value: Json<'_>) -> bool {
    let has_model = value.get("model").is_some_and(|model| model.kind() == Kind::Object && model.get("name").is_some());
    has_model && (value.get("instructions").is_some() || member(value, "mcp_servers").is_some())
}

/// The latest version of each session object and saved agent, by id.
#[derive(Debug, Default)]
pub(super) struct Specs {
    sessions: BTreeMap<String, Spec>,
    agents: BTreeMap<String, Spec>,
    /// The last spec that the log holds on its own.
    loose: Option<Spec>,
}

impl Specs {
    pub fn add(&mut self, spec: Spec) {
        let known = match spec.kind {
            _ if spec.id.is_empty() => return self.loose = Some(spec),
            EntryKind::Agent => &mut self.agents,
            _ => &mut self.sessions,
        };
        if known.get(&spec.id).is_none_or(|earlier| earlier.updated <= spec.updated) {
            known.insert(spec.id.clone(), spec);
        }
    }

    pub fn only_session(&self) -> Option<&str> {
        only(&self.sessions).map(|session| session.id.as_str())
    }

    /// The session's own object, and the saved agent that it refers to.
    pub fn of_session(&self, id: Option<&str>) -> Vec<&Spec> {
        let session = id.and_then(|id| self.sessions.get(id));
        let agent = session.and_then(|session| self.agents.get(session.agent.as_ref()?));
        session.into_iter().chain(agent).collect()
    }

    /// In a log of one session, a spec need not say whose it is.
    pub fn of_whole(&self, id: Option<&str>) -> Vec<&Spec> {
        let named = self.of_session(id);
        if named.is_empty() { only(&self.agents).or(self.loose.as_ref()).into_iter().collect() } else { named }
    }
}

fn only(specs: &BTreeMap<String, Spec>) -> Option<&Spec> {
    specs.values().next().filter(|_| specs.len() == 1)
}
