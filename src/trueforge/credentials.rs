//! What is sent to the server to prove who is asking, and kept out of everything else.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use reqwest::header::{AUTHORIZATION, COOKIE, HeaderMap, HeaderValue};

use crate::error::{Error, Result};

/// Any of the ways to sign in. It has no `Debug`, so that it cannot be printed by accident.
#[derive(Clone, Default)]
pub struct Credentials {
    /// An ID token, sent as a bearer token.
    pub token: Option<String>,
    /// `user:password`, for a gateway in front of the server.
    pub basic: Option<String>,
    /// The value of a `Cookie` header.
    pub cookie: Option<String>,
}

impl Credentials {
    /// Reads `TRUEFORGE_TOKEN`, `TRUEFORGE_BASIC_AUTH` and `TRUEFORGE_COOKIE`.
    pub fn from_env() -> Self {
        let variable =
            |name| std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty());
        Self {
            token: variable("TRUEFORGE_TOKEN"),
            basic: variable("TRUEFORGE_BASIC_AUTH"),
            cookie: variable("TRUEFORGE_COOKIE"),
        }
    }

    fn bare_token(&self) -> Option<&str> {
        let token = self.token.as_deref()?;
        Some(
            token
                .split_once(' ')
                .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
                .map_or(token, |(_, token)| token.trim()),
        )
    }

    pub(super) fn headers(&self) -> Result<HeaderMap> {
        let basic = self.basic.as_ref().map(|pair| format!("Basic {}", BASE64_STANDARD.encode(pair)));
        // A gateway takes the one Authorization header, so the token then travels as a cookie.
        let token_cookie = self.bare_token().filter(|_| basic.is_some()).map(|token| format!("id_token={token}"));
        let authorization = basic.or_else(|| Some(format!("Bearer {}", self.bare_token()?)));
        let cookie =
            self.cookie.iter().cloned().chain(token_cookie).reduce(|first, second| format!("{first}; {second}"));
        let mut headers = HeaderMap::new();
        for (name, text) in [(AUTHORIZATION, authorization), (COOKIE, cookie)] {
            let Some(text) = text else { continue };
            let mut value = HeaderValue::from_str(&text).map_err(|_| {
                Error::new(format_args!("the credentials have a character that the {name} header cannot carry"))
            })?;
            value.set_sensitive(true);
            headers.insert(name, value);
        }
        Ok(headers)
    }

    /// Takes the credentials out of words that came from the server, which may echo them.
    pub(super) fn scrub(&self, text: &str) -> String {
        let encoded = self.basic.as_ref().map(|pair| BASE64_STANDARD.encode(pair));
        let password = self.basic.as_deref().and_then(|pair| Some(pair.split_once(':')?.1));
        let cookies = self
            .cookie
            .iter()
            .flat_map(|cookie| cookie.split(';'))
            .map(|pair| pair.split_once('=').map_or(pair, |(_, value)| value).trim());
        let secrets = [self.bare_token(), encoded.as_deref(), password].into_iter().flatten().chain(cookies);
        secrets.filter(|secret| !secret.is_empty()).fold(text.to_owned(), |text, secret| text.replace(secret, "***"))
    }
}
