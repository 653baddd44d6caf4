//! The options that name a TrueForge server.

use std::time::Duration;

use crate::error::Result;
use crate::trueforge::{Credentials, Server};

pub const ADDRESS_VARIABLE: &str = "TRUEFORGE_BASE_URL";

#[derive(clap::Args)]
pub struct ServerArgs {
    /// The TrueForge server [default: $TRUEFORGE_BASE_URL, then http://localhost:8790]
    ///
    /// Credentials come from TRUEFORGE_TOKEN (a bearer token), TRUEFORGE_BASIC_AUTH (user:password, for a gateway) and TRUEFORGE_COOKIE.
    #[arg(long, value_name = "URL")]
    pub server: Option<String>,
    /// Give up on a request to the server after this many seconds
    #[arg(long, value_name = "SECONDS", default_value_t = 30, value_parser = clap::value_parser!(u64).range(1..=86_400))]
    timeout: u64,
}

impl ServerArgs {
    /// The address in the environment, unless that is unset or empty.
    pub fn address_from_env() -> Option<String> {
        std::env::var_os(ADDRESS_VARIABLE)
            .filter(|address| !address.is_empty())
            .map(|address| address.to_string_lossy().into_owned())
    }

    pub fn connect(&self) -> Result<Server> {
        let address = self.server.clone().or_else(Self::address_from_env);
        Server::new(
            address.as_deref().unwrap_or(Server::DEFAULT_ADDRESS),
            Credentials::from_env(),
            Duration::from_secs(self.timeout),
        )
    }
}
