//! The built-in detectors. A hit fails a release, so each keeps to shapes that little else has.

use std::sync::LazyLock;

use regex::Regex;
use schemars::JsonSchema;
use serde::Deserialize;

use super::escapes;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Detector {
    /// Email addresses.
    Email,
    /// International numbers that start with +, and North American ones with separators.
    Phone,
    /// Private keys, tokens with a known prefix, JSON Web Tokens, and passwords in addresses.
    Credentials,
}

const CREDENTIALS: [(&str, &str); 14] = [
    ("a private key", r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----\s*[A-Za-z0-9+/:, -]{16,}"),
    ("an AWS access key", r"(?:AKIA|ASIA)[A-Z0-9]{16}\b"),
    ("a GitHub token", r"(?:gh[pousr]_[A-Za-z0-9]{36,}|github_pat_\w{22,})"),
    ("a GitLab token", r"glpat-[\w-]{20,}"),
    ("a Slack token", r"xox[abeprs]-\d[\w-]{10,}"),
    ("a Stripe key", r"[sr]k_live_[A-Za-z0-9]{16,}"),
    ("a Google API key", r"AIza[\w-]{34}(?:\w\b|-)"),
    ("a model provider's key", r"sk-(?:(?:ant|proj|svcacct|admin|or)-[\w-]{20,}|[A-Za-z0-9]{32,})"),
    ("an npm token", r"npm_[A-Za-z0-9]{36}\b"),
    ("a PyPI token", r"pypi-AgE[\w-]{40,}"),
    ("a Hugging Face token", r"hf_[A-Za-z0-9]{34}\b"),
    ("a JSON Web Token", r"eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{16,}"),
    ("a bearer token", r"[Bb]earer [\w.~+/-]{20,}"),
    ("a password in an address", r"://[\w.%+-]*:[\w.%+!~=&,;-]{3,}@[A-Za-z0-9]"),
];

fn compile(pattern: &str) -> Regex {
    #[expect(clippy::expect_used, reason = "the patterns are constants, and the tests run each")]
    Regex::new(&format!("(?-u){pattern}")).expect("a valid pattern")
}

static EMAIL: LazyLock<Regex> = LazyLock::new(|| compile(r"[\w.%+-]+@(?:[A-Za-z0-9-]+\.)+[A-Za-z]{2,}\b"));

static PHONE: LazyLock<Regex> = LazyLock::new(|| {
    compile(r"\+[1-9](?:[ .-]?\(?\d\)?){7,14}\b|(?:\([2-9]\d\d\) ?|\b(?:1-)?[2-9]\d\d-)[2-9]\d\d-\d{4}\b")
});

static CREDENTIAL: LazyLock<Regex> =
    LazyLock::new(|| compile(&CREDENTIALS.map(|(_, pattern)| format!("({pattern})")).join("|")));

/// Fixed text from each kind of credential. So few literals can be sought many bytes at a time.
static CREDENTIAL_MARK: LazyLock<Regex> = LazyLock::new(|| {
    compile("-----B|AKIA|ASIA|gh[pousr]_|_pat_|glpat-|xox|k_live_|AIza|sk-|npm_|pypi-|hf_|eyJ|earer |://")
});

/// A `+` before a digit, or a `-` before four.
fn has_phone_mark(text: &[u8]) -> bool {
    memchr::memchr2_iter(b'+', b'-', text).any(|at| {
        let digits = if text[at] == b'+' { 1 } else { 4 };
        text.get(at + 1..=at + digits).is_some_and(|next| next.iter().all(u8::is_ascii_digit))
    })
}

impl Detector {
    /// The kind of thing found, never the thing itself. It looks through escapes and nested JSON.
    pub fn find(self, text: &str) -> Option<&'static str> {
        let mut found = None;
        escapes::each_level(text, |level, last| found = found.or_else(|| self.find_at_level(level, last, &[])));
        found
    }

    /// Where fixed text of some credential stands in `text`, as it is spelt there.
    pub fn credential_marks(text: &str) -> impl Iterator<Item = usize> {
        CREDENTIAL_MARK.find_iter(text).map(|mark| mark.start())
    }

    /// Addresses and numbers are sought only once no escapes are left, so that `\n@name.space` cannot pass for
    /// one. Credentials are sought at every level, since a password in an address has escapes of its own.
    pub(super) fn find_at_level(self, text: &str, last: bool, except: &[String]) -> Option<&'static str> {
        let pattern = match self {
            Self::Email if last && text.contains('@') => &EMAIL,
            Self::Phone if last && has_phone_mark(text.as_bytes()) => &PHONE,
            Self::Credentials if CREDENTIAL_MARK.is_match(text) => &CREDENTIAL,
            _ => return None,
        };
        let found = pattern.find_iter(text).find(|found| {
            self.is_real(&text[..found.start()], found.as_str(), &text[found.end()..])
                && !is_excepted(found.as_str(), except)
        })?;
        Some(match self {
            Self::Email => "an email address",
            Self::Phone => "a phone number",
            Self::Credentials => {
                let group = CREDENTIAL.captures(found.as_str())?.iter().skip(1).position(|group| group.is_some())?;
                CREDENTIALS.get(group)?.0
            }
        })
    }

    fn is_real(self, before: &str, found: &str, after: &str) -> bool {
        let starts_word = !before.ends_with(|char: char| char.is_ascii_alphanumeric());
        let digits = found.bytes().filter(u8::is_ascii_digit).count();
        match self {
            Self::Email => {
                let is_file = [".png", ".jpg", ".jpeg", ".gif", ".svg", ".webp"].iter().any(|end| found.ends_with(end));
                let is_login = found.starts_with("git@") || before.ends_with("://");
                !is_file && !is_login
            }
            Self::Phone => {
                let goes_on =
                    after.strip_prefix(['-', '.', ':']).is_some_and(|rest| rest.starts_with(char::is_alphanumeric));
                let is_decimal = found.matches('.').count() == 1;
                starts_word && !before.ends_with(['-', '/']) && !goes_on && !is_decimal && digits >= 10
            }
            Self::Credentials if found.starts_with("://") => {
                !["password", "pass", "secret", "xxx"].iter().any(|word| found.contains(&format!(":{word}@")))
            }
            // Words and placeholders, such as `Bearer YOUR_ACCESS_TOKEN_HERE`, have no digits.
            Self::Credentials if found[1..].starts_with("earer") => starts_word && digits > 0,
            Self::Credentials => starts_word && !found.ends_with("EXAMPLE"),
        }
    }
}

pub(super) fn is_excepted(found: &str, except: &[String]) -> bool {
    except.iter().any(|known| known.eq_ignore_ascii_case(found))
}
