//! Whether a server is fit to be recorded, and what its agents could do with nobody asked.

mod witness;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;

use serde::Serialize;

use crate::checks::Catalog;
use crate::error::Error;
use crate::finding::Verdict::{self, Fail, Pass, Unproven};
use crate::json::Json;
use crate::policy::{Access, Policy};
use crate::trail::{Connector, Hints, ToolName};
use crate::trueforge::{CATALOGS, RequestError, Server, SettingItem};

/// One thing that was asked. None implies another.
#[derive(Debug, Clone, Serialize)]
pub struct Diagnosis {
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
    /// Ungated tools that the policy calls reads, and that say that they write.
    pub reads_annotated_as_writes: Vec<String>,
    /// Connectors with writes, that are not preloaded.
    pub deferred_connectors: BTreeSet<String>,
    /// Connectors whose tools the server would not list.
    pub unlisted_connectors: Vec<String>,
}

impl Diagnosis {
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
pub fn examine(server: &Server, policy: &Policy) -> Vec<Diagnosis> {
    // A gateway may guard the health route, or not pass it on: any reply shows that something is there.
    if let Err(RequestError { error, status: None, .. }) = server.health() {
        return vec![Diagnosis::failed("reachable", Verdict::Error, error)];
    }
    let credentials = match server.recent_sessions(|_, _| true) {
        Ok(_) => Diagnosis::new("credentials", Pass, "accepted for listing sessions"),
        Err(failure) if failure.is_refused() => Diagnosis::failed("credentials", Fail, failure.error),
        Err(failure) => return vec![Diagnosis::failed("reachable", Verdict::Error, failure.error)],
    };
    let refused = credentials.status != Pass;
    let mut claims = vec![Diagnosis::new("reachable", Pass, server.address()), version(server), credentials];
    if refused {
        return claims;
    }
    let agents = server.saved_agents();
    let manifests = agents.iter().flatten().filter_map(|agent| agent.root().get("manifest"));
    let sandboxed = manifests.filter_map(|spec| spec.pointer("/config/sandbox/enabled")?.as_bool()).any(|on| on);
    claims.extend([catalogs(server), providers(server, "model-provider", "model")]);
    claims.push(sandbox(server, sandboxed));
    claims.extend(server.version().and_then(|version| ungatable(&version)));
    let mut lists = BTreeMap::new();
    match &agents {
        Ok(agents) => claims.extend(agents.iter().map(|agent| gates(server, policy, agent.root(), &mut lists))),
        Err(failure) => claims.push(Diagnosis::failed("agent", Unproven, failure.error.clone())),
    }
    claims.extend(witness::claims(server, policy, agents.as_deref().unwrap_or_default()));
    claims
}

fn version(server: &Server) -> Diagnosis {
    match server.version() {
        Some(version) if version.starts_with("0.2.") => Diagnosis::new("version", Pass, version).advise(
            "on 0.2.x the default gates only destructive tools: add \"@write\" to each connector's require_approval_for_tools",
        ),
        Some(version) => Diagnosis::new("version", Pass, version),
        None => Diagnosis { required: false, ..Diagnosis::new("version", Unproven, "the server did not say") },
    }
}

fn catalogs(server: &Server) -> Diagnosis {
    let sizes = CATALOGS.iter().map(|name| Ok((name, server.catalog_size(name)?)));
    match sizes.collect::<Result<Vec<_>, RequestError>>() {
        Ok(sizes) => {
            let words: Vec<_> = sizes.iter().map(|(name, size)| format!("{name} {size}")).collect();
            Diagnosis::new(
                "catalogs",
                if sizes.iter().all(|(_, size)| *size > 0) { Pass } else { Fail },
                words.join(", "),
            )
        }
        Err(failure) => Diagnosis::failed("catalogs", Unproven, failure.error),
    }
}

/// A standalone server has a local sandbox, and no provider stored.
fn sandbox(server: &Server, is_used: bool) -> Diagnosis {
    let stored = providers(server, "sandbox-provider", "sandbox");
    if stored.status != Pass && server.offers_sandbox() {
        return Diagnosis {
            required: is_used,
            ..Diagnosis::new(stored.claim, Pass, "the server says that it has a sandbox")
        };
    }
    Diagnosis { required: is_used, ..stored }
}

fn providers(server: &Server, claim: &'static str, sort: &str) -> Diagnosis {
    match server.stored_providers(sort) {
        Ok(0) => Diagnosis::new(claim, Fail, "none is stored"),
        Ok(count) => Diagnosis::new(claim, Pass, format_args!("{count} stored, which does not show that any works")),
        Err(failure) if failure.is_refused() => Diagnosis {
            required: false,
            ..Diagnosis::new(claim, Unproven, "only an administrator may read the settings")
        },
        Err(failure) => Diagnosis::failed(claim, Unproven, failure.error),
    }
}

fn gates(
    server: &Server,
    policy: &Policy,
    agent: Json<'_>,
    lists: &mut BTreeMap<String, Option<SettingItem>>,
) -> Diagnosis {
    let mut gates = Gates { agent: agent.text("name").unwrap_or_default().into_owned(), ..Gates::default() };
    let Some(spec) = agent.get("manifest") else {
        return Diagnosis {
            gates: Some(gates),
            ..Diagnosis::new("agent", Unproven, "the server did not give its spec")
        };
    };
    for mount in spec.list("mcp_servers") {
        let connector = Connector::read(mount);
        let is_deferred =
            mount.get("preload").and_then(Json::as_bool) != Some(true) && mount.list("preload_tools").next().is_none();
        let list =
            lists.entry(connector.name.clone()).or_insert_with(|| SettingItem::tools(server, &connector.name).ok());
        let Some(tools) =
            list.as_ref().and_then(|list| list.value.root().get("tools")).filter(|tools| !tools.is_null())
        else {
            gates.unlisted_connectors.push(connector.name);
            continue;
        };
        for (name, hints) in tools.items().map(|tool| (tool.text("name").unwrap_or_default(), Hints::read(tool))) {
            let tool = ToolName::on(&connector.name, &name);
            let access = policy.tools.access(&tool).unwrap_or_else(|| Catalog::annotated(hints));
            if is_deferred && access != Access::Read && connector.offers(&name, hints) {
                gates.deferred_connectors.insert(connector.name.clone());
            }
            match access {
                _ if !connector.offers(&name, hints) || connector.gates(&name, hints) => {}
                Access::Read if hints.writes() == Some(true) => gates.reads_annotated_as_writes.push(tool.to_string()),
                Access::Read => {}
                Access::Undeclared => gates.ungated_undeclared.push(tool.to_string()),
                Access::Write | Access::Forbidden => gates.ungated_writes.push(tool.to_string()),
            }
        }
    }
    let found = [
        (Fail, "ungated writes", &gates.ungated_writes),
        (Unproven, "ungated and undeclared", &gates.ungated_undeclared),
        (Unproven, "ungated, called reads by the policy, and annotated as writes", &gates.reads_annotated_as_writes),
        (Unproven, "cannot list the tools of", &gates.unlisted_connectors),
    ];
    let found = found.iter().filter(|(.., names)| !names.is_empty());
    let words: Vec<_> = found.clone().map(|(_, what, names)| format!("{what}: {}", names.join(", "))).collect();
    let claim = match found.map(|(status, ..)| *status).max() {
        None => Diagnosis::new("agent", Pass, "every connector's tool that is not a read is gated"),
        Some(status) if words.len() == 1 && !gates.unlisted_connectors.is_empty() => Diagnosis::new("agent", status, &words[0]),
        Some(status) => Diagnosis::new("agent", status, words.join("; ")).advise(
            "name them in the connector's require_approval_for_tools, or declare the reads in a policy and pass --policy",
        ),
    };
    let preload = (!gates.deferred_connectors.is_empty()).then(|| {
        let names = Vec::from_iter(gates.deferred_connectors.iter().map(String::as_str)).join(", ");
        format!(
            "set preload on {names}: TrueForge can send a write twice on one approval, and preloading a tool makes a \
             retry that succeeds visible in the events"
        )
    });
    let hint = claim.hint.iter().cloned().chain(preload).reduce(|first, second| format!("{first}; also {second}"));
    Diagnosis { gates: Some(gates), hint, ..claim }
}

/// TrueForge's own writes, on the versions that can have them.
fn ungatable(version: &str) -> Option<Diagnosis> {
    let message = format!(
        "where an agent is given {}, they write with nobody asked, and no setting gates them",
        ToolName::SYSTEM_WRITES.join(" and ")
    );
    let claim = Diagnosis { required: false, ..Diagnosis::new("system-tools", Unproven, message) };
    (crate::trail::version_of(version)? >= (0, 177)).then(|| {
        claim.advise("a session that uses one is unproven (write-cannot-be-gated), unless the policy accepts that")
    })
}
