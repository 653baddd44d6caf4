//! How a session's agent is set up right now. The server keeps no history of any of it.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::client::{RequestError, Server};
use crate::bundle::EntryKind;
use crate::error::{Error, Result};
use crate::json::{self, Doc, Json, Kind};

/// Something to record other than a turn or an event.
#[derive(Debug, Clone)]
pub struct SettingItem {
    pub kind: EntryKind,
    pub value: Doc<'static>,
    pub seen: Timestamp,
}

impl SettingItem {
    fn now(kind: EntryKind, json: String) -> Result<Self> {
        Ok(Self { kind, value: Doc::parse(json).map_err(Error::new)?, seen: Timestamp::now() })
    }

    /// A session's own object.
    pub fn session(server: &Server, id: &str) -> Result<Self, RequestError> {
        let own = Self::now(EntryKind::Session, object_at(server, &["sessions", id])?)?;
        if !own.value.root().get("id").is_some_and(|own| own.is(id)) {
            return Err(Error::new("the server answered with another session than the one asked for").into());
        }
        Ok(own)
    }

    /// A saved agent.
    pub fn agent(server: &Server, id: &str) -> Result<Self, RequestError> {
        Ok(Self::now(EntryKind::Agent, object_at(server, &["agents", id])?)?)
    }

    /// A connector's tools, which the server asks it for.
    pub fn tools(server: &Server, connector: &str) -> Result<Self, RequestError> {
        let reply = server.get(&server.api(&["mcp-servers", connector, "tools"])?)?;
        Ok(Self::listing(connector, reply.root().get("data").filter(|tools| tools.kind() == Kind::Array))?)
    }

    fn listing(connector: &str, tools: Option<Json<'_>>) -> Result<Self> {
        let mut json = String::from("{\"server\":");
        json::write_string(&mut json, connector);
        json.extend([",\"tools\":", tools.map_or("null", Json::raw), "}"]);
        Self::now(EntryKind::Tools, json)
    }
}

/// The session, its saved agent and its connectors' tools, as they are now.
#[derive(Debug, Clone, Default)]
pub struct Setting {
    pub items: Vec<SettingItem>,
    /// What could not be read, in words for the user.
    pub unavailable: Vec<String>,
    /// The server says that the saved agent no longer exists.
    pub agent_gone: bool,
    listed_servers: BTreeSet<String>,
}

impl Setting {
    pub fn read(server: &Server, session: &str) -> Result<Self, RequestError> {
        let mut setting = Self::default();
        let own = SettingItem::session(server, session)?;
        let agent = own.value.root().get("agent").filter(|agent| agent.get("spec").is_none());
        let saved_id = agent.and_then(|agent| agent.text("id")).map(String::from);
        setting.items.push(own);
        if let Some(id) = saved_id {
            let reply = SettingItem::agent(server, &id);
            setting.agent_gone = reply.as_ref().is_err_and(RequestError::is_gone);
            let agent = setting.optional("the saved agent", reply)?;
            setting.items.extend(agent);
        }
        let specs = setting
            .items
            .iter()
            .filter_map(|item| item.value.root().pointer("/agent/spec").or(item.value.root().get("manifest")));
        let mounted = specs.flat_map(connector_names).collect();
        setting.add_tools(server, mounted)?;
        Ok(setting)
    }

    /// Adds the tools of those of `connectors` that it lacks.
    pub fn add_tools(&mut self, server: &Server, connectors: BTreeSet<String>) -> Result<(), RequestError> {
        for name in connectors {
            if !self.listed_servers.insert(name.clone()) {
                continue;
            }
            let tools = self.optional(&format!("the tools of {name}"), SettingItem::tools(server, &name))?;
            self.items.push(tools.map_or_else(|| SettingItem::listing(&name, None), Ok)?);
        }
        Ok(())
    }

    /// An agent can be deleted and a connector can be down; the session is still worth recording.
    fn optional<T>(&mut self, what: &str, reply: Result<T, RequestError>) -> Result<Option<T>, RequestError> {
        match reply {
            Err(failure) if failure.status.is_some() => {
                self.unavailable.push(format!("cannot read {what}: {}", failure.error));
                Ok(None)
            }
            other => other.map(Some),
        }
    }
}

pub(super) fn connector_names(holder: Json<'_>) -> impl Iterator<Item = String> {
    holder.list("mcp_servers").filter_map(|connector| connector.text("name")).map(String::from)
}

pub(super) fn object_at(server: &Server, path: &[&str]) -> Result<String, RequestError> {
    let url = server.api(path)?;
    let reply = server.get(&url)?;
    let object = reply.root().get("data").filter(|data| data.kind() == Kind::Object);
    Ok(object.ok_or_else(|| Error::new(format_args!("the reply from {url} is not TrueForge's")))?.raw().to_owned())
}
