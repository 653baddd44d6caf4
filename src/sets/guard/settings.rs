//! Credentials that have no shape of their own, and are known by the name that they are given:
//! `DB_PASSWORD=…`, `"api_key": "…"`, `Authorization: Basic …`, `--password …`.
//!
//! These are guesses, which is why they only stop a publication and never fail a verification.

use std::sync::LazyLock;

use base64::Engine as _;
use regex::Regex;

/// The last word of a name, what joins it to a value, and the value. Quotes may be escaped to any depth.
const SETTING: &str = r#"(?x-u)
    (?i: pass(?:word|wd|phrase)? | pwd | secret | token | key(?:_base)? | auth(?:orization)? | credentials? | cookie )
    (?<join> (?:\\*["'])? \]? [\ \t]* (?: := | => | [:=>] | %3[Dd] ) [\ \t]* | \  )
    (?<quote> \\*["'] )?
    (?<scheme> (?i: basic | bearer | token | apikey | key ) \  )?
    (?<value> [[:graph:]--["'`\\<>]]{6,} )"#;

/// `curl -u name:password`, and a line of a `.netrc`.
const LOGIN: &str = r#"(?x-u)
    (?: (?: \ -u | --user ) [\ =] (?:\\*["'])? [\w.@-]+ : | \ login \ [[:graph:]]+ \ password \  )
    (?<value> [[:graph:]--["'`\\<>]]{6,} )"#;

#[expect(clippy::expect_used, reason = "the patterns are constants, and the tests run both")]
static PATTERNS: LazyLock<[Regex; 2]> =
    LazyLock::new(|| [SETTING, LOGIN].map(|pattern| Regex::new(pattern).expect("a valid pattern")));

/// The kind of the first credential in `text`.
pub fn find(text: &str) -> Option<&'static str> {
    let [setting, login] = &*PATTERNS;
    let mut from = 0;
    while let Some(found) = setting.captures_at(text, from) {
        let (join, value) = (found.name("join")?, found.name("value")?);
        let before = &text[..join.start()];
        let name = &before[before.len() - before.bytes().rev().take(NAME_BYTES).take_while(is_in_name).count()..];
        let setting = Assignment {
            name,
            join: join.as_str(),
            is_quoted: found.name("quote").is_some() && text[value.end()..].starts_with(['"', '\'', '\\']),
            is_basic: found.name("scheme").is_some_and(|scheme| scheme.as_str().eq_ignore_ascii_case("basic ")),
            value: value.as_str(),
        };
        if let Some(kind) = setting.credential() {
            return Some(kind);
        }
        // A value can hold further settings, as a query does. Only so much of it is read again.
        from = value.start().max(value.end().saturating_sub(VALUE_BYTES));
    }
    let mut logins = login.captures_iter(text).filter_map(|found| found.name("value"));
    logins.any(|value| !is_placeholder(value.as_str()) && is_mixed(value.as_str())).then_some(PASSWORD)
}

const NAME_BYTES: usize = 64;
const VALUE_BYTES: usize = 1024;
const PASSWORD: &str = "a password";

fn is_in_name(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_-".contains(byte)
}

struct Assignment<'a> {
    name: &'a str,
    join: &'a str,
    is_quoted: bool,
    is_basic: bool,
    value: &'a str,
}

/// What a name says of its value.
enum NameHint {
    /// People choose these, so even a word counts where it is plainly assigned.
    Password,
    /// Machines make these, so only what looks made counts.
    Secret,
    /// A token for paging, the key of a cache, and the like.
    Harmless,
}

impl Assignment<'_> {
    fn credential(&self) -> Option<&'static str> {
        if self.is_basic {
            let login = base64::prelude::BASE64_STANDARD.decode(self.value.trim_end_matches([',', ';', '.', ')']));
            let login = String::from_utf8(login.ok()?).ok()?;
            return login.split_once(':').filter(|(_, password)| !is_placeholder(password)).map(|_| PASSWORD);
        }
        // After a mere space, a value follows only an option.
        if self.join == " " && !self.name.starts_with("--") {
            return None;
        }
        // Outside quotes, punctuation may end the value or be part of a password.
        let value =
            if self.is_quoted { self.value } else { self.value.trim_end_matches([',', ';', '.', ')', '}', ']']) };
        let first = value.split(['&', ';', ',']).next().unwrap_or_default();
        match self.named() {
            NameHint::Harmless => None,
            // A style sheet's variable is spelt as an option is.
            _ if self.name.starts_with("--") && self.join.trim() == ":" && !self.is_quoted && is_colour(value) => None,
            _ if is_placeholder(value) || (first.len() >= 6 && is_placeholder(first)) => None,
            NameHint::Password => {
                let is_assigned = self.is_quoted || (self.is_variable() && self.join == "=");
                (value.len() >= 6 && (is_assigned || is_mixed(value))).then_some(PASSWORD)
            }
            NameHint::Secret => {
                let is_login = first.split_once(':').is_some_and(|(_, password)| password.len() >= 6);
                let is_made = (first.len() >= 16 || is_login) && is_mixed(first) && !first.contains("://");
                is_made.then_some("a secret under its name")
            }
        }
    }

    /// As environments spell their names.
    fn is_variable(&self) -> bool {
        // An escaped line break leaves its letter before the name.
        !self.name.bytes().skip(1).any(|byte| byte.is_ascii_lowercase())
    }

    fn named(&self) -> NameHint {
        const SECRET_KEYS: [&str; 14] = [
            "api",
            "access",
            "secret",
            "private",
            "signing",
            "encryption",
            "master",
            "client",
            "license",
            "account",
            "app",
            "auth",
            "subscription",
            "admin",
        ];
        const HARMLESS: [&str; 24] = [
            "page",
            "next",
            "prev",
            "previous",
            "continuation",
            "sync",
            "cursor",
            "resume",
            "progress",
            "cancel",
            "idempotency",
            "request",
            "public",
            "pub",
            "publishable",
            "cache",
            "partition",
            "primary",
            "sort",
            "foreign",
            "object",
            "host",
            "routing",
            "gpg",
        ];
        let name = self.name.to_ascii_lowercase();
        let qualifier = |word: &str| name.strip_suffix(word).map(|rest| rest.trim_end_matches(['_', '-']));
        let is_among = |rest: &str, words: &[&str]| words.iter().any(|word| rest.ends_with(word));
        if let Some(rest) = qualifier("key").or_else(|| qualifier("key_base")) {
            let is_secret = is_among(rest, &SECRET_KEYS) || (self.is_variable() && !rest.is_empty());
            return if is_secret && !is_among(rest, &HARMLESS) { NameHint::Secret } else { NameHint::Harmless };
        }
        if qualifier("token").is_some_and(|rest| is_among(rest, &HARMLESS)) {
            return NameHint::Harmless;
        }
        if is_among(&name, &["password", "passwd", "passphrase"]) {
            return NameHint::Password;
        }
        // Alone, these are a test's result and the working folder.
        if is_among(&name, &["pass", "pwd"]) {
            let is_joined = is_among(&name, &["_pass", "-pass", "_pwd", "-pwd"]) || self.name == "Pwd";
            return if is_joined && !self.value.starts_with('/') { NameHint::Password } else { NameHint::Harmless };
        }
        NameHint::Secret
    }
}

/// What stands for a credential in a manual, a template or a program.
fn is_placeholder(value: &str) -> bool {
    const INSIDE: [&str; 13] = [
        "your",
        "example",
        "changeme",
        "change-me",
        "change_me",
        "placeholder",
        "redacted",
        "withheld",
        "dummy",
        "xxxx",
        "****",
        "...",
        "password",
    ];
    const WHOLE: [&str; 9] = ["", "pass", "secret", "string", "required", "optional", "hidden", "masked", "undefined"];
    let lower = value.to_ascii_lowercase();
    let is_words = |text: &str| text.bytes().all(|byte| byte.is_ascii_alphabetic() || b"_.".contains(&byte));
    let is_reference = value.strip_prefix('$').is_some_and(|name| name.starts_with(['{', '(']) || !is_mixed(name));
    let is_code = match value.split_once(['(', '[']) {
        Some((function, _)) => is_words(function) && !is_mixed(function),
        None => is_words(value) && value.contains(['_', '.']) && !is_mixed(value),
    };
    let is_word = |word: &&str| lower.contains(word) && (*word != "password" || !is_mixed(value));
    is_reference || is_code || value.starts_with(['{', '%']) || INSIDE.iter().any(is_word) || WHOLE.contains(&&*lower)
}

/// `#` and six hex digits. Shorter colours are too short for a password.
fn is_colour(value: &str) -> bool {
    value
        .strip_prefix('#')
        .is_some_and(|digits| digits.len() == 6 && digits.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

/// Letters with digits, or letters whose case changes more often than in any name.
fn is_mixed(value: &str) -> bool {
    let bytes = value.as_bytes();
    let capitals = bytes.windows(2).filter(|pair| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase()).count();
    let upper = bytes.iter().filter(|byte| byte.is_ascii_uppercase()).count();
    let has_digit = bytes.iter().any(u8::is_ascii_digit) && bytes.iter().any(u8::is_ascii_alphabetic);
    has_digit || (capitals >= 2 && upper * 4 > bytes.len())
}
