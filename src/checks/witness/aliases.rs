//! The connectors that the sessions and the witness know by different names. A policy goes by the sessions'.

use std::collections::BTreeMap;

use super::claims::Claims;
use super::share::Share;
use crate::trail::ToolName;

/// From a name in some session to the witness's.
pub(super) struct Aliases<'s>(BTreeMap<&'s str, &'s str>);

impl<'s> Aliases<'s> {
    pub fn of(sessions: impl Iterator<Item = (&'s Claims, &'s Share)>) -> Self {
        let names = sessions.flat_map(|(claims, share)| {
            claims.stored_ids.iter().map(|stored| (stored.connector.as_str(), share.served_as(&stored.connector)))
        });
        Self(names.filter(|(known, served)| known != served).collect())
    }

    pub fn served_as<'a>(&'a self, connector: &'a str) -> &'a str {
        self.0.get(connector).copied().unwrap_or(connector)
    }

    /// The sessions' name for a tool that the witness knows by another.
    pub fn known_as(&self, tool: &ToolName) -> Option<ToolName> {
        let (known, _) = self.0.iter().find(|(_, served)| Some(**served) == tool.server.as_deref())?;
        Some(ToolName::on(known, &tool.name))
    }
}
