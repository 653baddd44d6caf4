//! One line of a trust file.
//!
//! ```text
//! KEYTYPE BASE64 [COMMENT]                          a .pub file
//! PRINCIPALS [OPTIONS] KEYTYPE BASE64 [COMMENT]     allowed_signers
//! ```
//!
//! Principals and namespaces are OpenSSH's pattern lists: `*` and `?` are wildcards, and a match after `!` vetoes.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use ssh_key::public::KeyData;
use wildmatch::WildMatch;

use super::key::{PublicKey, is_weak};
use crate::error::{Context, Error, Result};

pub const LINE_FORMAT: &str = "write each line as `ssh-ed25519 AAAA...` or `NAME [OPTIONS] ssh-ed25519 AAAA...`";

#[derive(Debug, Clone)]
pub struct SignerLine {
    /// The principals, or a bare key's comment.
    pub name: String,
    pub key: PublicKey,
    pub options: Options,
}

#[derive(Debug, Clone, Default)]
pub struct Options {
    namespaces: Option<String>,
    pub valid_after: Option<Timestamp>,
    pub valid_before: Option<Timestamp>,
}

/// A line that vouches for nothing.
#[derive(Debug, Clone)]
pub struct Unusable {
    /// The key on it, so that its owner can be told why.
    pub key: Option<PublicKey>,
    pub why: Error,
}

impl SignerLine {
    pub fn parse(line: &str) -> Result<Self, Unusable> {
        let fields = split_outside_quotes(line, char::is_whitespace);
        let key_at = |index: usize| {
            Some((index, ssh_key::PublicKey::from_openssh(&fields.get(index..index + 2)?.join(" ")).ok()?))
        };
        let Some((index, key)) = (0..fields.len()).find_map(key_at) else {
            return Err(Unusable { key: None, why: Error::new("no public key found").hint(LINE_FORMAT) });
        };
        Self::of(&fields[..index], key.key_data(), &fields[index + 2..])
            .map_err(|why| Unusable { key: PublicKey::of(key.key_data()).ok(), why })
    }

    fn of(before: &[&str], data: &KeyData, after: &[&str]) -> Result<Self> {
        let misspelt = |why: &str| Err(Error::new(why).hint(LINE_FORMAT));
        let (name, options) = match before {
            [] => (after.join(" "), Options::default()),
            // An authorized_keys line puts its options first; taking them for a name would ignore them.
            [first, ..] if first.contains("=\"") || is_option(first) => {
                return misspelt("the options come before any name");
            }
            [principals] => (named_by(principals)?, Options::default()),
            [principals, options] => (named_by(principals)?, Options::parse(options)?),
            _ => return misspelt("a space stands among its names or its options, where a comma should"),
        };
        if let Some(stray) = after.iter().find(|field| is_option(field)) {
            return misspelt(&format!("the option {stray} comes after the key"));
        }
        if is_weak(data) {
            return Err(Error::new("this key is weak or invalid: anyone could sign as it"));
        }
        let key = PublicKey::of(data).map_err(|kind| Error::new(format_args!("{kind} is not supported")))?;
        Ok(Self { name: if name.is_empty() { key.to_string() } else { name }, key, options })
    }

    pub fn allows(&self, namespace: &str) -> bool {
        let is_allowed = |list: &str| patterns(list).any(|own| matches(own, namespace)) && !vetoes(list, namespace);
        self.options.namespaces.as_deref().is_none_or(is_allowed)
    }

    /// Whether it singles this namespace out, which neither silence nor `*` does.
    pub fn names(&self, namespace: &str) -> bool {
        let mut own = self.options.namespaces.iter().flat_map(|list| patterns(list));
        own.any(|own| !own.trim_matches(['*', '?']).is_empty() && matches(own, namespace)) && self.allows(namespace)
    }
}

/// The principals that are left once the negated ones are taken out.
fn named_by(principals: &str) -> Result<String> {
    let list = principals.trim_matches('"');
    let named: Vec<_> = patterns(list).filter(|principal| !vetoes(list, principal)).collect();
    if named.is_empty() {
        return Err(Error::new("it names no principal that is not negated").hint(LINE_FORMAT));
    }
    Ok(named.join(","))
}

fn is_option(field: &str) -> bool {
    let field = field.to_ascii_lowercase();
    ["cert-authority", "namespaces=", "valid-after=", "valid-before="].iter().any(|option| field.starts_with(option))
}

impl Options {
    fn parse(text: &str) -> Result<Self> {
        let mut options = Self::default();
        for option in split_outside_quotes(text, |char| char == ',') {
            let (name, value) = option.split_once('=').unwrap_or((option, ""));
            let value = value.trim_matches('"');
            let repeated = match name.to_ascii_lowercase().as_str() {
                "namespaces" => options.namespaces.replace(value.to_owned()).is_some(),
                "valid-after" => options.valid_after.replace(time(value)?).is_some(),
                "valid-before" => options.valid_before.replace(time(value)?).is_some(),
                _ => {
                    return Err(Error::new(format_args!("the option {name} is not supported"))
                        .hint("the supported options are namespaces, valid-after and valid-before"));
                }
            };
            if repeated {
                return Err(Error::new(format_args!("the option {name} is given twice")));
            }
        }
        Ok(options)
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

/// Those of a list that are not negated.
fn patterns(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').filter(|pattern| !pattern.is_empty() && !pattern.starts_with('!'))
}

fn vetoes(list: &str, name: &str) -> bool {
    list.split(',').filter_map(|pattern| pattern.strip_prefix('!')).any(|veto| matches(veto, name))
}

fn matches(pattern: &str, name: &str) -> bool {
    WildMatch::new(pattern).matches(name)
}

/// `YYYYMMDD[HHMM[SS]]`, in local time unless it ends in `Z` or `UTC`.
fn time(text: &str) -> Result<Timestamp> {
    let upper = text.to_ascii_uppercase();
    let (digits, zone) = match upper.strip_suffix('Z').or_else(|| upper.strip_suffix("UTC")) {
        Some(digits) => (digits, TimeZone::UTC),
        #[cfg(feature = "evidence")]
        None => (text, TimeZone::system()),
        #[cfg(not(feature = "evidence"))]
        None => {
            return Err(
                Error::new(format_args!("{text} is a local time, and the core knows no zone")).hint("end it in Z")
            );
        }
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
