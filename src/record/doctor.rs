//! Whether a server is fit to be recorded, and what its agents could do with nobody asked.

use std::collections::BTreeMap;
use std::fmt::Display;

use serde::Serialize;

use crate::checks::Catalog;
use crate::error::Error;
use crate::finding::Verdict::{self, Fail, Pass, Unproven};
use crate::json::Json;
use crate::policy::{Access, Policy};
use crate::trail::{Connector, Hints, ToolName};
use crate::trueforge::{CATALOGS, Item, RequestError, Server};

/// One thing that was asked. None implies another.
#[derive(Debug, Clone, Serialize)]
pub struct Claim {
    pub claim: &'static str,
    pub status: Verdict,
    /// False for a claim that has no bearing on the verdict.
    pub required: bool,
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
    #[serde(flatten)]
    pub gates: Option<Gates>,
}

/// What one saved agent may call with nobody asked.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Gates {
    pub agent: String,
    pub ungated_writes: Vec<String>,
    pub ungated_undeclared: Vec<String>,
    /// Connectors whose tools the server would not list.
    pub unlisted_connectors: Vec<String>,
}

impl Claim {
    fn new(claim: &'static str, status: Verdict, message: impl Display) -> Self {
        Self { claim, status, required: true, message: message.to_string(), hint: None, gates: None }
    }

    fn failed(claim: &'static str, status: Verdict, Error { message, hint }: Error) -> Self {
        Self { hint, ..Self::new(claim, status, message) }
    }

    fn advise(self, hint: &str) -> Self {
        Self { hint: Some(hint.to_owned()), ..self }
    }
}

/// Only reads. It stops after a claim that all later ones would need.
pub fn examine(server: &Server, policy: &Policy) -> Vec<Claim> {
    // A gateway may guard the health route, or not pass it on: any reply shows that something is there.
    if let Err(RequestError { error, status: None, .. }) = server.health() {
        return vec![Claim::failed("reachable", Verdict::Error, error)];
    }
    let credentials = match server.recent_sessions(|_, _| true) {
        Ok(_) => Claim::new("credentials", Pass, "accepted for listing sessions"),
        Err(failure) if failure.is_refused() => Claim::failed("credentials", Fail, failure.error),
        Err(failure) => return vec![Claim::failed("reachable", Verdict::Error, failure.error)],
    };
    let refused = credentials.status != Pass;
    let mut claims = vec![Claim::new("reachable", Pass, server.address()), version(server), credentials];
    if refused {
        return claims;
    }
    let agents = server.saved_agents();
    let manifests = agents.iter().flatten().filter_map(|agent| agent.root().get("manifest"));
    let sandboxed = manifests.filter_map(|spec| spec.pointer("/config/sandbox/enabled")?.as_bool()).any(|on| on);
    let required = sandboxed && !server.offers_sandbox();
    claims.extend([catalogs(server), providers(server, "model-provider", "model")]);
    claims.push(Claim { required, ..providers(server, "sandbox-provider", "sandbox") });
    let mut lists = BTreeMap::new();
    match &agents {
        Ok(agents) => claims.extend(agents.iter().map(|agent| gates(server, policy, agent.root(), &mut lists))),
        Err(failure) => claims.push(Claim::failed("agent", Unproven, failure.error.clone())),
    }
    claims
}

fn version(server: &Server) -> Claim {
    match server.version() {
        Some(version) if version.starts_with("0.2.") => Claim::new("version", Pass, version).advise(
            "on 0.2.x the default gates only destructive tools: add \"@write\" to each connector's require_approval_for_tools",
        ),
        Some(version) => Claim::new("version", Pass, version),
        None => Claim { required: false, ..Claim::new("version", Unproven, "the server did not say") },
    }
}

fn catalogs(server: &Server) -> Claim {
    let sizes = CATALOGS.iter().map(|name| Ok((name, server.catalog_size(name)?)));
    match sizes.collect::<Result<Vec<_>, RequestError>>() {
        Ok(sizes) => {
            let words: Vec<_> = sizes.iter().map(|(name, size)| format!("{name} {size}")).collect();
            Claim::new("catalogs", if sizes.iter().all(|(_, size)| *size > 0) { Pass } else { Fail }, words.join(", "))
        }
        Err(failure) => Claim::failed("catalogs", Unproven, failure.error),
    }
}

fn providers(server: &Server, claim: &'static str, sort: &str) -> Claim {
    match server.stored_providers(sort) {
        Ok(0) => Claim::new(claim, Fail, "none is stored"),
        Ok(count) => Claim::new(claim, Pass, format_args!("{count} stored, which does not show that any works")),
        Err(failure) if failure.is_refused() => {
            Claim { required: false, ..Claim::new(claim, Unproven, "only an administrator may read the settings") }
        }
        Err(failure) => Claim::failed(claim, Unproven, failure.error),
    }
}

fn gates(server: &Server, policy: &Policy, agent: Json<'_>, lists: &mut BTreeMap<String, Option<Item>>) -> Claim {
    let mut gates = Gates { agent: agent.text("name").unwrap_or_default().into_owned(), ..Gates::default() };
    let Some(spec) = agent.get("manifest") else {
        return Claim { gates: Some(gates), ..Claim::new("agent", Unproven, "the server did not give its spec") };
    };
    for connector in spec.list("mcp_servers").map(Connector::read) {
        let list = lists.entry(connector.name.clone()).or_insert_with(|| Item::tools(server, &connector.name).ok());
        let Some(tools) =
            list.as_ref().and_then(|list| list.value.root().get("tools")).filter(|tools| !tools.is_null())
        else {
            gates.unlisted_connectors.push(connector.name);
            continue;
        };
        for (name, hints) in tools.items().map(|tool| (tool.text("name").unwrap_or_default(), Hints::read(tool))) {
            let tool = ToolName::on(&connector.name, &name);
            match policy.tools.access(&tool).unwrap_or_else(|| Catalog::annotated(hints)) {
                _ if !connector.offers(&name, hints) || connector.gates(&name, hints) => {}
                Access::Read => {}
                Access::Undeclared => gates.ungated_undeclared.push(tool.to_string()),
                Access::Write | Access::Forbidden => gates.ungated_writes.push(tool.to_string()),
            }
        }
    }
    let found = [
        (Fail, "ungated writes", &gates.ungated_writes),
        (Unproven, "ungated and undeclared", &gates.ungated_undeclared),
        (Unproven, "cannot list the tools of", &gates.unlisted_connectors),
    ];
    let found = found.iter().filter(|(.., names)| !names.is_empty());
    let words: Vec<_> = found.clone().map(|(_, what, names)| format!("{what}: {}", names.join(", "))).collect();
    let claim = match found.map(|(status, ..)| *status).max() {
        None => Claim::new("agent", Pass, "every tool that is not a read is gated"),
        Some(status) if words.len() == 1 && !gates.unlisted_connectors.is_empty() => Claim::new("agent", status, &words[0]),
        Some(status) => Claim::new("agent", status, words.join("; ")).advise(
            "name them in the connector's require_approval_for_tools, or declare the reads in a policy and pass --policy",
        ),
    };
    Claim { gates: Some(gates), ..claim }
}
