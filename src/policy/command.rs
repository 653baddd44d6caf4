//! Sandbox commands that a policy pins, and the payload that one may carry.

use std::borrow::Cow;

use base64::Engine;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::json::Digest;
use crate::trail::Exec;

/// A shell command, matched exactly. `{payload}` stands for data, which cannot leave its quotes. It
/// is taken as base64 if the command names that encoding.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct Command {
    before: String,
    slot: Option<PayloadSlot>,
}

#[derive(Debug, Clone)]
struct PayloadSlot {
    after: String,
    /// The quote around it, where it is a whole word of its own. Anywhere else it may be inside
    /// some other language's quotes too.
    quote: Option<char>,
    base64: bool,
}

/// A run of a pinned command.
pub struct PinnedInvocation<'e> {
    /// What the shell made of the payload, and whether that is base64.
    payload: Option<(Cow<'e, str>, bool)>,
}

const PAYLOAD: &str = "{payload}";

impl TryFrom<String> for Command {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let text = text.trim();
        let Some((before, after)) = text.split_once(PAYLOAD) else {
            let plain = Self { before: text.to_owned(), slot: None };
            return (!text.is_empty()).then_some(plain).ok_or("the command is empty\nwrite it as the sandbox runs it");
        };
        if after.contains(PAYLOAD) {
            return Err("a command can have only one {payload}\nwrite the others out");
        }
        if runs_payload(before, after) {
            return Err(
                "this would let the payload be any command\nput it after one, as in printf %s '{payload}' | sha256sum",
            );
        }
        let is_word = |quote: &char| {
            before.strip_suffix(*quote).is_some_and(|lead| lead.ends_with([' ', '<']) && is_unquoted(lead))
                && after.starts_with(*quote)
        };
        let base64 = text.contains("base64") || text.contains("b64decode");
        let slot = PayloadSlot { after: after.to_owned(), quote: ['\'', '"'].into_iter().find(is_word), base64 };
        Ok(Self { before: before.to_owned(), slot: Some(slot) })
    }
}

/// Whether what stands between these two plainly runs as code. A pinned command is trusted not to
/// call a write, which such a one could.
fn runs_payload(before: &str, after: &str) -> bool {
    const SEPARATORS: [char; 4] = ['|', ';', '&', '\n'];
    // An interpreter that is given no script takes its program from an option or from its input.
    let awaits_program = |command: &str| {
        let program = command.split_whitespace().rfind(|word| !word.starts_with('-') && *word != "<<<");
        let name = program.and_then(|path| path.rsplit('/').next()).unwrap_or_default();
        let name = name.trim_end_matches(|char: char| char.is_ascii_digit() || char == '.');
        ["sh", "bash", "dash", "zsh", "eval", "python", "node", "perl", "ruby"].contains(&name)
    };
    let lead = before.strip_suffix(['\'', '"']).unwrap_or(before);
    let lead = lead.replace("\\\n", "");
    let own = lead.rsplit(SEPARATORS).next().filter(|_| is_unquoted(&lead));
    own.is_some_and(|own| !own.trim_start().contains([' ', '\t', '=', '<']) || awaits_program(own))
        || after.split('|').skip(1).filter_map(|piped| piped.split(SEPARATORS).next()).any(awaits_program)
}

/// Whether the shell is outside all quotes, backticks and here-documents at the end of `text`.
fn is_unquoted(text: &str) -> bool {
    let (mut open, mut chars) = (None, text.chars());
    while let Some(char) = chars.next() {
        match (open, char) {
            (None | Some('"' | '`'), '\\') => drop(chars.next()),
            (None, '\'' | '"' | '`') => open = Some(char),
            (Some(quote), _) if quote == char => open = None,
            _ => {}
        }
    }
    open.is_none() && !text.replace("<<<", "").contains("<<")
}

impl Command {
    /// `None` unless `exec` is this command. Its environment could make it any other, and so could
    /// its folder, unless it brings its own data.
    pub fn invocation<'e>(&self, exec: &'e Exec) -> Option<PinnedInvocation<'e>> {
        let rest = exec.command.trim_ascii().strip_prefix(&self.before).filter(|_| !exec.sets_environment)?;
        let Some(slot) = &self.slot else {
            return (rest.is_empty() && !exec.sets_folder).then_some(PinnedInvocation { payload: None });
        };
        let payload = unquote(rest.strip_suffix(&slot.after)?, slot.quote)?;
        Some(PinnedInvocation { payload: Some((payload, slot.base64)) })
    }
}

/// What the shell makes of `text` between these quotes; `None` if it could do anything but read it.
fn unquote(text: &str, quote: Option<char>) -> Option<Cow<'_, str>> {
    match quote {
        Some('\'') if !text.contains('\'') => Some(text.into()),
        Some('\'') => {
            let pieces: Vec<_> = text.split(r"'\''").flat_map(|piece| piece.split(r#"'"'"'"#)).collect();
            pieces.iter().all(|piece| !piece.contains('\'')).then(|| pieces.join("'").into())
        }
        Some(_) => {
            let (mut out, mut chars) = (String::with_capacity(text.len()), text.chars());
            while let Some(char) = chars.next() {
                match char {
                    '"' | '$' | '`' => return None,
                    '\\' => match chars.next()? {
                        escaped @ ('"' | '$' | '`' | '\\') => out.push(escaped),
                        '\n' => {}
                        other => out.extend(['\\', other]),
                    },
                    other => out.push(other),
                }
            }
            Some(out.into())
        }
        None => {
            text.chars().all(|char| char.is_ascii_alphanumeric() || "+/=_.,:@%-".contains(char)).then_some(text.into())
        }
    }
}

impl PinnedInvocation<'_> {
    /// Whether the payload has this digest, as it stands or with the line feed that `echo` adds.
    /// `None` if there is no payload.
    pub fn payload_has(&self, digest: Digest) -> Option<bool> {
        let (text, base64) = self.payload.as_ref()?;
        Some(if *base64 {
            let decoded = base64::prelude::BASE64_STANDARD_NO_PAD.decode(text.replace('\n', "").trim_end_matches('='));
            decoded.is_ok_and(|bytes| Digest::of(bytes) == digest)
        } else {
            Digest::of(&**text) == digest || Digest::of(format!("{text}\n")) == digest
        })
    }
}
