//! Whom the caller trusts: an `allowed_signers` file (see `ssh-keygen(1)`), or a list of public keys.

use std::path::Path;

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;

use super::key::PublicKey;
use super::signature::Purpose;
use crate::error::{Context, Error, Result};
use crate::files;

/// The keys whose signatures count, and the terms on each.
#[derive(Debug, Clone, Default)]
pub struct Trust {
    signers: Vec<Signer>,
}

#[derive(Debug, Clone)]
struct Signer {
    /// The principals, or a bare key's comment.
    name: String,
    key: PublicKey,
    terms: Terms,
}

#[derive(Debug, Clone, Default)]
struct Terms {
    namespaces: Option<String>,
    valid_after: Option<Timestamp>,
    valid_before: Option<Timestamp>,
}

/// Why a valid signature does not count.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Distrust {
    #[error("is not among the trusted keys")]
    Unknown,
    #[error("is not trusted for the namespace {0}")]
    Namespace(&'static str),
    #[error("is trusted only from {0}")]
    NotYet(Timestamp),
    #[error("was trusted only until {0}")]
    Expired(Timestamp),
}

impl Trust {
    /// Reads a trust file.
    pub fn load(path: &Path) -> Result<Self> {
        Self::parse(&files::read_text(path)?).map_err(|error| error.within(path.display()))
    }

    /// Reads the text of a trust file. Every option is honoured or refused.
    pub fn parse(text: &str) -> Result<Self> {
        if text.contains("PRIVATE KEY-----") {
            return Err(Error::new("this is a private key").hint("trust takes public keys: give the .pub file"));
        }
        let mut signers = Vec::new();
        for (number, line) in (1..).zip(text.lines().flat_map(|line| line.split('\r')).map(str::trim)) {
            if !line.is_empty() && !line.starts_with('#') {
                signers.extend(Signer::parse(line).map_err(|error| error.within(format_args!("line {number}")))?);
            }
        }
        if signers.is_empty() {
            return Err(Error::new("it lists no Ed25519 key").hint(LINE_FORMAT));
        }
        Ok(Self { signers })
    }

    /// The name under which `key` is trusted for `purpose`.
    ///
    /// Validity is judged at `now`, as `ssh-keygen` does, and never at a time that the signer states.
    pub fn name_of(&self, key: PublicKey, purpose: Purpose, now: Timestamp) -> Result<&str, Distrust> {
        let mut refusal = Distrust::Unknown;
        for signer in self.signers.iter().filter(|signer| signer.key == key) {
            match signer.terms.refusal(purpose, now) {
                None => return Ok(&signer.name),
                Some(reason) => refusal = reason,
            }
        }
        Err(refusal)
    }
}

const LINE_FORMAT: &str = "write each line as `ssh-ed25519 AAAA...` or `NAME [OPTIONS] ssh-ed25519 AAAA...`";

impl Signer {
    /// `None` for a key of another algorithm, which can sign nothing that we accept.
    fn parse(line: &str) -> Result<Option<Self>> {
        let fields = split_outside_quotes(line, char::is_whitespace);
        let key_at = |index: usize| {
            Some((index, ssh_key::PublicKey::from_openssh(&fields.get(index..index + 2)?.join(" ")).ok()?))
        };
        let (index, key) =
            (0..3).find_map(key_at).ok_or_else(|| Error::new("no public key found").hint(LINE_FORMAT))?;
        let (name, terms) = match fields[..index] {
            [] => (fields[2..].join(" "), Terms::default()),
            // An authorized_keys line puts its options first; taking them for a name would ignore them.
            [first, ..] if first.contains("=\"") || Terms::starts(first) => {
                return Err(Error::new("the options come before any name").hint(LINE_FORMAT));
            }
            [name] => (name.trim_matches('"').to_owned(), Terms::default()),
            [name, options, ..] => (name.trim_matches('"').to_owned(), Terms::parse(options)?),
        };
        if let Some(stray) = fields[index + 2..].iter().find(|field| Terms::starts(field)) {
            return Err(Error::new(format_args!("the option {stray} comes after the key")).hint(LINE_FORMAT));
        }
        let Some(key) = PublicKey::of(key.key_data()) else { return Ok(None) };
        if !ed25519_dalek::VerifyingKey::from_bytes(key.bytes()).is_ok_and(|point| !point.is_weak()) {
            return Err(Error::new("this key is weak or invalid: anyone could sign as it"));
        }
        Ok(Some(Self { name: if name.is_empty() { key.to_string() } else { name }, key, terms }))
    }
}

impl Terms {
    fn starts(field: &str) -> bool {
        let field = field.to_ascii_lowercase();
        ["cert-authority", "namespaces=", "valid-after=", "valid-before="]
            .iter()
            .any(|option| field.starts_with(option))
    }

    fn parse(options: &str) -> Result<Self> {
        let mut terms = Self::default();
        for option in split_outside_quotes(options, |char| char == ',') {
            let (name, value) = option.split_once('=').unwrap_or((option, ""));
            let value = value.trim_matches('"');
            let repeated = match name.to_ascii_lowercase().as_str() {
                "namespaces" => terms.namespaces.replace(value.to_owned()).is_some(),
                "valid-after" => terms.valid_after.replace(time(value)?).is_some(),
                "valid-before" => terms.valid_before.replace(time(value)?).is_some(),
                _ => {
                    return Err(Error::new(format_args!("the option {name} is not supported"))
                        .hint("the supported options are namespaces, valid-after and valid-before"));
                }
            };
            if repeated {
                return Err(Error::new(format_args!("the option {name} is given twice")));
            }
        }
        Ok(terms)
    }

    fn refusal(&self, purpose: Purpose, now: Timestamp) -> Option<Distrust> {
        let namespace = purpose.namespace();
        if self.namespaces.as_ref().is_some_and(|list| !list_matches(list, namespace)) {
            return Some(Distrust::Namespace(namespace));
        }
        let early = self.valid_after.filter(|&start| now < start).map(Distrust::NotYet);
        early.or(self.valid_before.filter(|&end| now > end).map(Distrust::Expired))
    }
}

fn split_outside_quotes(text: &str, is_separator: impl Fn(char) -> bool) -> Vec<&str> {
    let mut quoted = false;
    let pieces = text.split(|char| {
        quoted ^= char == '"';
        !quoted && is_separator(char)
    });
    pieces.filter(|piece| !piece.is_empty()).collect()
}

/// OpenSSH's pattern lists: `*` and `?` are wildcards, and a match after `!` vetoes.
fn list_matches(list: &str, name: &str) -> bool {
    let matches = |pattern: &str| {
        let pattern = regex::escape(pattern).replace(r"\*", ".*").replace(r"\?", ".");
        regex::Regex::new(&format!("^{pattern}$")).ok().map(|pattern| pattern.is_match(name))
    };
    let vetoed =
        list.split(',').filter_map(|pattern| pattern.strip_prefix('!')).any(|veto| matches(veto) != Some(false));
    !vetoed && list.split(',').any(|pattern| matches(pattern) == Some(true))
}

/// `YYYYMMDD[HHMM[SS]]`, in local time unless it ends in `Z`.
fn time(text: &str) -> Result<Timestamp> {
    let (digits, zone) = match text.strip_suffix(['Z', 'z']) {
        Some(digits) => (digits, TimeZone::UTC),
        None => (text, TimeZone::system()),
    };
    if !matches!(digits.len(), 8 | 12 | 14) {
        return Err(
            Error::new(format_args!("{text} is not a time")).hint("write YYYYMMDD or YYYYMMDDHHMMSS, then Z for UTC")
        );
    }
    DateTime::strptime("%Y%m%d%H%M%S", format!("{digits:0<14}"))
        .and_then(|civil| zone.to_timestamp(civil))
        .context(format_args!("{text} is not a time"))
}
