//! Which server each connector's calls go to, and with whose credentials.

use std::collections::{BTreeMap, BTreeSet};

use super::mcp::Endpoint;
use crate::error::{Error, Result};

const TOKEN_VARIABLE: &str = "PROOFMARK_MCP_TOKEN";
const HEADER_VARIABLE: &str = "PROOFMARK_MCP_HEADER";

/// A server for each connector, and for no other. `environment` gives a variable's value.
pub fn route<'p>(
    targets: &[String],
    connectors: &BTreeSet<&'p str>,
    environment: impl Fn(&str) -> Option<String>,
) -> Result<BTreeMap<&'p str, Endpoint>> {
    let from_env = |variable: &str| environment(variable).filter(|value| !value.trim().is_empty());
    let mismatch = |what: String| {
        let names = connectors.iter().copied().collect::<Vec<_>>().join(", ");
        Error::new(what)
            .hint(format_args!("the calls go to {names}: give --to CONNECTOR=URL or --skip CONNECTOR for each"))
    };
    let (mut endpoints, mut suffixes) = (BTreeMap::new(), BTreeSet::new());
    for target in targets {
        let named =
            target.split_once('=').filter(|(name, _)| !name.contains([':', '/'])).map(|(name, url)| (name.trim(), url));
        let connector = match named {
            Some((name, _)) => connectors.get(name).ok_or_else(|| mismatch(format!("no call goes to {name}")))?,
            None => (connectors.first().filter(|_| connectors.len() == 1))
                .ok_or_else(|| mismatch("--to does not say which connector it is for".to_owned()))?,
        };
        // Only a name that the operator typed picks a variable, and a shared secret never goes to two servers.
        let suffix =
            named.map(|(name, _)| name.to_uppercase().replace(|char: char| !char.is_ascii_alphanumeric(), "_"));
        let own = |variable| suffix.as_ref().and_then(|suffix| from_env(&format!("{variable}_{suffix}")));
        if !suffixes.insert(suffix.clone()) && own(TOKEN_VARIABLE).or(own(HEADER_VARIABLE)).is_some() {
            return Err(Error::new(format_args!(
                "{connector} would get the credentials of a connector with a like name"
            )));
        }
        let secret = |variable| own(variable).or_else(|| from_env(variable).filter(|_| targets.len() == 1));
        let (token, header) = (secret(TOKEN_VARIABLE), secret(HEADER_VARIABLE));
        let endpoint = Endpoint::new(named.map_or(target, |(_, url)| url), token.as_deref(), header.as_deref())?;
        if endpoints.insert(*connector, endpoint).is_some() {
            return Err(mismatch(format!("{connector} has two servers")));
        }
    }
    match connectors.iter().find(|connector| !endpoints.contains_key(*connector)) {
        Some(connector) => Err(mismatch(format!("{connector} has no server"))),
        None => Ok(endpoints),
    }
}
