//! What a server says of itself and of how it is set up.

use super::client::{RequestError, Server};
use super::pages::each_page;
use crate::error::Error;
use crate::json::{Doc, Json, Kind};
use crate::limits;

/// The lists of presets that a server ships with.
pub const CATALOGS: [&str; 4] = ["model-providers", "mcp-servers", "sandbox-providers", "skills"];

pub const AGENTS_A_PAGE: u32 = 50;

impl Server {
    /// Asks for the route that needs no token.
    pub(crate) fn health(&self) -> Result<(), RequestError> {
        self.get_text(&self.url(["healthz"]), limits::REPLY_BYTES).map(drop)
    }

    /// The server's version, if it will say: 0.1.4 names it only in its API description.
    pub(crate) fn version(&self) -> Option<String> {
        let stated = |url, pointer| Some(self.get(&url).ok()?.root().pointer(pointer)?.as_str()?.into_owned());
        stated(self.url(["healthz"]), "/version").or_else(|| stated(self.api(&["openapi.json"]).ok()?, "/info/version"))
    }

    /// Whether it is 0.185 or later, where a turn pauses in place. `None` if it will not say.
    pub(crate) fn pauses_in_place(&self) -> Option<bool> {
        let health = self.get_text(&self.url(["healthz"]), limits::MIB).ok()?;
        if health.trim() == "OK!" {
            return Some(false);
        }
        let version = Doc::parse(health).ok()?.root().text("version")?.into_owned();
        let mut numbers = version.split('.').map(str::parse::<u32>);
        Some((numbers.next()?.ok()?, numbers.next()?.ok()?) >= (0, 185))
    }

    pub(crate) fn catalog_size(&self, catalog: &str) -> Result<usize, RequestError> {
        self.count(&["catalogs", catalog])
    }

    /// How many providers of a sort, `model` or `sandbox`, are stored. Only administrators may ask.
    pub(crate) fn stored_providers(&self, sort: &str) -> Result<usize, RequestError> {
        self.count(&["settings", &format!("{sort}-providers")])
            .or_else(|failure| if failure.is_gone() { Ok(0) } else { Err(failure) })
    }

    /// A standalone server has a local sandbox with no provider stored.
    pub(crate) fn offers_sandbox(&self) -> bool {
        let reply = self.api(&["capabilities"]).ok().and_then(|url| self.get(&url).ok());
        reply.is_some_and(|reply| reply.root().pointer("/data/sandbox/enabled").and_then(Json::as_bool) == Some(true))
    }

    /// The name and the URL of each connector.
    pub(crate) fn connector_addresses(&self) -> Result<Vec<(String, String)>, RequestError> {
        let reply = self.get(&self.api(&["mcp-servers"])?)?;
        let read = |connector: Json<'_>| Some((connector.text("name")?.into(), connector.text("url")?.into()));
        Ok(reply.root().list("data").filter_map(read).collect())
    }

    fn count(&self, path: &[&str]) -> Result<usize, RequestError> {
        let url = self.api(path)?;
        match self.get(&url)?.root().get("data") {
            Some(one) if one.kind() == Kind::Object => Ok(1),
            Some(list) if list.kind() == Kind::Array => Ok(list.items().count()),
            _ => Err(Error::new(format_args!("the reply from {url} is not TrueForge's")).into()),
        }
    }

    /// The list is paged from 0.2.0.
    pub(crate) fn saved_agents(&self) -> Result<Vec<Doc<'static>>, RequestError> {
        let (url, mut agents) = (self.api(&["agents"])?, Vec::new());
        let mut take = |rows: &[Json<'_>]| {
            rows.iter()
                .try_for_each(|row| Doc::parse(row.raw().to_owned()).map(|agent| agents.push(agent)))
                .map_err(Error::new)
        };
        let reply = self.get(&url)?;
        let more = reply.root().pointer("/pagination/next_page_token").is_some_and(|token| !token.is_null());
        match reply.root().get("data").filter(|rows| rows.kind() == Kind::Array && !more) {
            Some(rows) => take(&rows.items().collect::<Vec<_>>())?,
            None => each_page(self, &url, AGENTS_A_PAGE, take)?,
        }
        Ok(agents)
    }
}
