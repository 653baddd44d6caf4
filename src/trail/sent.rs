//! A call as its connector got it, which is not always as the model wrote it.

use super::ToolName;
use crate::json::{self, Digest, Doc, Json};

/// A tool, and the `arguments` of the `tools/call` request to it.
#[derive(Debug, Clone)]
pub struct SentCall {
    pub tool: ToolName,
    arguments: Doc<'static>,
}

impl SentCall {
    /// A call that was seen on the wire. Nothing in it is rounded or dropped, so arguments that TrueForge
    /// could not have sent match no call of a session. `None` if they are not JSON.
    pub fn on_the_wire(tool: ToolName, arguments: impl Into<String>) -> Option<Self> {
        Some(Self { tool, arguments: Doc::parse(arguments.into()).ok()? })
    }

    /// Its [`Json::raw`] is the very text that was sent. It need not be an object.
    pub fn arguments(&self) -> Json<'_> {
        self.arguments.root()
    }

    /// The arguments in the one spelling that equal values share: see [`json::write_canonical`].
    pub fn canonical_arguments(&self) -> String {
        let mut text = String::with_capacity(self.arguments().raw().len());
        json::write_canonical(&mut text, self.arguments());
        text
    }

    /// The SHA-256 of `[server, tool, arguments]` in that spelling. Two calls are the same if their digests are.
    pub fn digest(&self) -> Digest {
        let names = serde_json::json!([self.tool.server, self.tool.name]).to_string();
        Digest::of(format!("{},{}]", &names[..names.len() - 1], self.canonical_arguments()))
    }

    /// Where the model's own text held half of a UTF-16 pair, unescaped, the trail has U+FFFD in its place.
    /// So a session's call with that character may have been sent with another digest than this one.
    pub fn is_exact(&self) -> bool {
        !self.arguments().raw().contains(char::REPLACEMENT_CHARACTER)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_digest_ignores_spelling_and_nothing_else() {
        let digest =
            |server, tool, text: &str| SentCall::on_the_wire(ToolName::on(server, tool), text).unwrap().digest();
        let plain = digest("a", "b", r#"{"m":9007199254740992,"n":1}"#);
        assert_eq!(plain, Digest::of(r#"["a","b",{"m":9007199254740992,"n":1}]"#));
        assert_eq!(plain, digest("a", "b", r#"{ "n": 1.0, "m": 9007199254740992 }"#));
        assert_ne!(plain, digest("a", "b", r#"{"m":9007199254740993,"n":1}"#));
        assert_ne!(plain, digest("a", "b", r#"{"m":9007199254740992,"n":2,"n":1}"#));
        assert_ne!(digest("a/b", "c", "{}"), digest("a", "b/c", "{}"));
    }
}
