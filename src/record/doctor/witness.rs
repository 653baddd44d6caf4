//! Which connectors go through a witness, and whether each agent's sessions will show that they did.

use std::collections::BTreeSet;
use std::time::Duration;

use reqwest::Url;

use super::Diagnosis;
use crate::finding::Verdict::{Pass, Unproven};
use crate::json::{Doc, Json};
use crate::policy::Policy;
use crate::trueforge::{Server, http_client};

const CLAIM: &str = "witness";

/// Nothing, unless a connector is witnessed or the policy requires that.
pub(super) fn claims(server: &Server, policy: &Policy, agents: &[Doc<'_>]) -> Vec<Diagnosis> {
    let connectors = server.connector_addresses().unwrap_or_default();
    let (witnessed, others): (Vec<_>, Vec<_>) =
        connectors.iter().partition(|(name, address)| is_witness(name, address));
    let [witnessed, others] = [witnessed, others].map(|all| all.into_iter().map(|(name, _)| name.as_str()).collect());
    let mut claims = Vec::from_iter(which(policy, &witnessed, &others));
    claims.extend(agents.iter().filter_map(|agent| preloading(agent.root(), &witnessed)));
    claims
}

fn which(policy: &Policy, witnessed: &BTreeSet<&str>, others: &BTreeSet<&str>) -> Option<Diagnosis> {
    let required = policy.witness.iter().flat_map(|table| table.connectors.iter()).map(String::as_str);
    let lacking: BTreeSet<_> = required.filter(|name| !witnessed.contains(name)).collect();
    if !lacking.is_empty() {
        let message = format!("the policy requires one, and none answers from here for {}", joined(&lacking));
        return Some(
            Diagnosis::new(CLAIM, Unproven, message)
                .advise("set the connector's URL to http://ADDRESS/NAME of a running `proofmark witness`"),
        );
    }
    let rest = if others.is_empty() { String::new() } else { format!("; not {}", joined(others)) };
    (!witnessed.is_empty()).then(|| Diagnosis::new(CLAIM, Pass, format_args!("witnessed: {}{rest}", joined(witnessed))))
}

/// TrueForge stores the id of a connection only if it opens it as a turn starts, or for certain calls.
fn preloading(agent: Json<'_>, witnessed: &BTreeSet<&str>) -> Option<Diagnosis> {
    let is_preloaded = |mount: &Json<'_>| {
        mount.get("preload").and_then(Json::as_bool) == Some(true) || mount.list("preload_tools").next().is_some()
    };
    let deferred = agent.get("manifest")?.list("mcp_servers").filter(|mount| !is_preloaded(mount));
    let deferred: BTreeSet<_> = deferred.filter_map(|mount| witnessed.get(&*mount.text("name")?).copied()).collect();
    let message = format!(
        "{}: no tool of {} is preloaded, so some calls cannot be tied to a session",
        agent.text("name")?,
        joined(&deferred)
    );
    (!deferred.is_empty())
        .then(|| Diagnosis::new(CLAIM, Unproven, message).advise("name one tool in the connector's preload_tools"))
}

fn joined(names: &BTreeSet<&str>) -> String {
    Vec::from_iter(names.iter().copied()).join(", ")
}

/// Only an address of the form that a witness serves is asked, and with no credentials.
fn is_witness(name: &str, address: &str) -> bool {
    let answer = || {
        let address = Url::parse(address).ok().filter(|address| address.path().trim_matches('/') == name)?;
        let health = Url::parse(&address.origin().ascii_serialization()).ok()?.join("healthz").ok()?;
        let client = reqwest::blocking::ClientBuilder::from(http_client(&health)).timeout(Duration::from_secs(3));
        client.build().ok()?.get(health).send().ok()
    };
    answer().is_some_and(|answer| answer.headers().get("server").is_some_and(|server| server == "proofmark-witness"))
}
