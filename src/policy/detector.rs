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

/// What each kind is called, and its pattern. Each has fixed text that is among [`MARKS`].
const CREDENTIALS: &[(&str, &str)] = &[
    ("a private key", r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----\s*[A-Za-z0-9+/:, -]{16,}"),
    ("a private key", r"AGE-SECRET-KEY-1[A-Z0-9]{58}|PuTTY-User-Key-File-\d: \w"),
    ("an AWS access key", r"(?:AKIA|ASIA)[A-Z0-9]{16}\b|ABSK[A-Za-z0-9+/]{100,}"),
    ("an Azure key", r"(?:AccountKey|SharedAccessKey)=[A-Za-z0-9+/]{40,}"),
    ("a GitHub token", r"(?:gh[pousr]_[A-Za-z0-9]{36,}|github_pat_\w{22,})"),
    ("a GitLab token", r"gl(?:pat|rt|dt|ptt)-[\w-]{20,}"),
    ("a Slack token", r"xox[abeprs]-\d[\w-]{10,}|xapp-\d-[\w-]{20,}"),
    (
        "a webhook's secret address",
        r"hooks\.slack\.com/(?:services|workflows|triggers)/[A-Za-z0-9/]{6,}/[A-Za-z0-9]{20,}",
    ),
    ("a webhook's secret address", r"discord(?:app)?\.com/api/webhooks/\d+/[\w-]{40,}"),
    ("a Stripe key", r"[sr]k_(?:live|test)_[A-Za-z0-9]{16,}|whsec_[A-Za-z0-9+/]{24,}"),
    ("a Google API key", r"AIza[\w-]{34}(?:\w\b|-)"),
    ("a Google OAuth secret", r"GOCSPX-[\w-]{24,}|ya29\.[\w.-]{40,}"),
    ("a model provider's key", r"sk-(?:(?:ant|proj|svcacct|admin|or|lf)-[\w-]{20,}|[A-Za-z0-9]{32,})"),
    ("a model provider's key", r"(?:gsk_|csk-|xai-|pplx-|r8_)[A-Za-z0-9]{32,}|(?:nvapi-|pcsk_)[\w-]{40,}"),
    ("an agent service's key", r"(?:tvly-(?:dev-|prod-)?|lsv2_(?:pt|sk)_|dtn_|e2b_)[A-Za-z0-9]{32,}"),
    ("an npm token", r"npm_[A-Za-z0-9]{36}\b"),
    ("a PyPI token", r"pypi-AgE[\w-]{40,}"),
    ("a RubyGems token", r"rubygems_[a-f0-9]{48}"),
    ("a Docker token", r"dckr_pat_[\w-]{24,}"),
    ("a Hugging Face token", r"hf_[A-Za-z0-9]{34}\b"),
    ("a SendGrid key", r"SG\.[\w-]{20,24}\.[\w-]{39,}"),
    ("a Shopify token", r"shp(?:at|ca|pa|ss)_[A-Za-z0-9]{32}"),
    ("a Square token", r"sq0(?:atp|csp)-[\w-]{22,}"),
    ("a DigitalOcean token", r"do[opr]_v1_[A-Za-z0-9]{64}"),
    ("a Databricks token", r"dapi[a-f0-9]{32}\b"),
    ("a Supabase key", r"sbp_[A-Za-z0-9]{40}|sb_secret_[\w-]{22,}"),
    ("a HashiCorp token", r"hv[sb]\.[\w-]{24,}|[A-Za-z0-9]{14}\.atlasv1\.[\w-]{60,}"),
    ("a Grafana token", r"glsa_\w{32,}|glc_[A-Za-z0-9+/]{32,}"),
    ("a Sentry token", r"sntry[su]_[\w+/]{40,}"),
    ("an Atlassian token", r"ATATT3[\w=-]{100,}"),
    ("a Linear key", r"lin_api_[A-Za-z0-9]{40}"),
    ("a Notion token", r"ntn_[A-Za-z0-9]{40,}"),
    ("a Postman key", r"PMAK-[A-Za-z0-9]{24}-[A-Za-z0-9]{34}"),
    ("a Tailscale key", r"tskey-[a-z]+-\w+-\w{20,}"),
    ("a Doppler token", r"dp\.(?:pt|st|sa)\.[\w.-]{40,}"),
    ("a Telegram bot's token", r"(?:bot)?\d{8,10}:AA[\w-]{33}"),
    ("a 1Password token", r"ops_eyJ[A-Za-z0-9+/]{100,}"),
    ("a JSON Web Token", r"eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{16,}"),
    ("a bearer token", r"[Bb]earer [\w.~+/-]{20,}"),
    ("a password in an address", r"://[\w.%+-]*:[\w.%+!~=&,;$*^()-]{3,}@[A-Za-z0-9]"),
];

/// Up to 64 literals can be sought many bytes at a time, so that most text never meets the patterns.
const MARKS: &str = concat!(
    r"-----B|AGE-S|PuTTY|AKIA|ASIA|ABSK|Key=|gh[pousr]_|_pat_|glpat-|glrt-|gldt-|glptt-|xox|xapp-|hooks[./]|k_live_|",
    r"k_test_|whsec_|AIza|GOCSPX|ya29|sk-|gsk_|csk_|xai-|pplx-|r8_|nvapi-|tvly-|lsv2_|dtn_|e2b_|npm_|pypi-|gems_|hf_|",
    r"SG\.|shp|sq0|_v1_|dapi|sbp_|sb_s|hv[sb]\.|atlasv1|glsa_|glc_|sntry|ATATT|lin_api|ntn_|PMAK|tskey|dp\.|:AA|eyJ|earer |://"
);

fn compile(pattern: &str) -> Regex {
    #[expect(clippy::expect_used, reason = "the patterns are constants, and the tests run each")]
    Regex::new(&format!("(?-u){pattern}")).expect("a valid pattern")
}

static EMAIL: LazyLock<Regex> = LazyLock::new(|| compile(r"[\w.%+-]+@(?:[A-Za-z0-9-]+\.)+[A-Za-z]{2,}\b"));

static PHONE: LazyLock<Regex> = LazyLock::new(|| {
    compile(r"\+[1-9](?:[ .-]?\(?\d\)?){7,14}\b|(?:\([2-9]\d\d\) ?|\b(?:1-)?[2-9]\d\d-)[2-9]\d\d-\d{4}\b")
});

static CREDENTIAL: LazyLock<Regex> = LazyLock::new(|| {
    compile(&CREDENTIALS.iter().map(|(_, pattern)| format!("({pattern})")).collect::<Vec<_>>().join("|"))
});

static CREDENTIAL_MARK: LazyLock<Regex> = LazyLock::new(|| compile(MARKS));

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
                let password = found.rsplit([':', '@']).nth(1).unwrap_or_default();
                let is_variable = password.strip_prefix('$').is_some_and(|name| {
                    name.starts_with('(') || name == name.to_ascii_uppercase() || name == name.to_ascii_lowercase()
                });
                let is_word = ["password", "pass", "secret"].iter().any(|word| password.eq_ignore_ascii_case(word));
                !is_variable && !is_word && !is_blanked(password) && !password.starts_with("%(")
            }
            // Words and placeholders, such as `Bearer YOUR_ACCESS_TOKEN_HERE`, have no digits.
            Self::Credentials if found[1..].starts_with("earer") => starts_word && digits > 0,
            Self::Credentials => {
                let end = found.get(found.len().saturating_sub(12)..).unwrap_or_default();
                starts_word && !found.ends_with("EXAMPLE") && !is_blanked(end)
            }
        }
    }
}

/// As manuals and logs show a credential: `xxxx` or `****`.
fn is_blanked(text: &str) -> bool {
    text.bytes().all(|byte| b"xX*".contains(&byte))
}

pub(super) fn is_excepted(found: &str, except: &[String]) -> bool {
    except.iter().any(|known| known.eq_ignore_ascii_case(found))
}
