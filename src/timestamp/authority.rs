//! Asking an authority for a time stamp, over HTTP (RFC 3161 section 3.4). It learns one digest.

use std::time::Duration;

use der::oid::db::rfc5912::ID_SHA_256;
use jiff::Timestamp;
use reqwest::Url;
use reqwest::blocking::{Client, ClientBuilder};
use reqwest::header::CONTENT_TYPE;

use super::asn1::{INTEGER, OCTETS, OID, SEQUENCE, short};
use super::token::StampToken;
use crate::error::{Context, Error, Result};
use crate::json::Digest;
use crate::trueforge::http_client;
use crate::{files, limits};

const TIMEOUT: Duration = Duration::from_secs(20);

/// A time-stamping authority that the caller named.
pub struct Authority {
    address: Url,
    client: Client,
}

impl Authority {
    /// Contacts nothing yet. `address` may have `user:password@`, and so is never repeated whole.
    pub fn new(address: &str) -> Result<Self> {
        let address = Url::parse(address.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let address =
            address.ok_or_else(|| Error::new("the time-stamping authority's address is not an http or https URL"))?;
        let client = ClientBuilder::from(http_client(&address)).timeout(TIMEOUT).build();
        Ok(Self { address, client: client.context("cannot make an HTTP client")? })
    }

    /// The authority's reply, and the time in it. The reply answers this very request and agrees with
    /// its own certificate; whether that is trusted is for each verifier to say.
    pub fn stamp(&self, data: &[u8]) -> Result<(Vec<u8>, Timestamp)> {
        let host = self.address.host_str().unwrap_or_default();
        self.ask(data).map_err(|error| error.within(format_args!("no time stamp from {host}")))
    }

    fn ask(&self, data: &[u8]) -> Result<(Vec<u8>, Timestamp)> {
        // The leading 1 makes this the one spelling of a positive number.
        let nonce = [&[1], &rand::random::<[u8; 8]>()[..]].concat();
        let post = self.client.post(self.address.clone()).header(CONTENT_TYPE, "application/timestamp-query");
        let response = post.body(request(Digest::of(data), &nonce)).send().map_err(|error| {
            let error = error.without_url();
            let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
            Error::new(causes.last().unwrap_or(&error))
        })?;
        if !response.status().is_success() {
            return Err(Error::new(format_args!("it answered {}", response.status())));
        }
        let reply = files::read_limited(response, limits::MIB).context("cannot read its reply")?;
        let checked =
            StampToken::parse(&reply).and_then(|token| token.signer(data, std::iter::empty()).map(|_| token.claim));
        let claim = checked.map_err(|why| Error::new(format_args!("its reply {why}")))?;
        if claim.nonce != Some(&nonce) {
            return Err(Error::new("its reply answers another request"));
        }
        let time = claim.time;
        Ok((reply, time))
    }
}

/// `{ version, { { hash, NULL }, digest }, nonce, send your certificate }`
fn request(digest: Digest, nonce: &[u8]) -> Vec<u8> {
    const NULL: &[u8] = &[0x05, 0];
    const TRUE: &[u8] = &[0x01, 1, 0xFF];
    let hash = short(SEQUENCE, &[&short(OID, &[ID_SHA_256.as_bytes()]), NULL]);
    let imprint = short(SEQUENCE, &[&hash, &short(OCTETS, &[&digest.0])]);
    short(SEQUENCE, &[&short(INTEGER, &[&[1]]), &imprint, &short(INTEGER, &[nonce]), TRUE])
}
