//! Decision files, in which signed decisions travel from an approver's machine.
//!
//! ```text
//! {"decisions":[{"signature":…,"statement":{…}}…]}
//! ```
//!
//! Each item is the value of an `approval` entry. The file itself is not signed, and holds no arguments.

use std::path::{Path, PathBuf};

use crate::bundle::{Draft, EntryKind};
use crate::checks::records::SignedStatement;
use crate::error::{Context, Error, Result};
use crate::files::{self, Existing, NewFile, Readers};
use crate::json::{self, Digest, Doc, Json};
use crate::policy::Policy;
use crate::policy::approvers::DeliveredDecisions;
use crate::trail::SignedDecision;
use crate::trust::{self, Purpose};

const EXTENSION: &str = "decision";

/// Writes a new file at the path that `place` gives for a name of its own.
pub fn save(session: &str, signed: &[SignedStatement], place: impl FnOnce(&str) -> PathBuf) -> Result<PathBuf> {
    let text = format!("{:#}\n", serde_json::json!({"decisions": signed}));
    let path = place(&format!("{session}.{:.12}.{EXTENSION}", Digest::of(&text)));
    // The same decisions, signed again within a second, are the same file.
    if !files::read(&path).is_ok_and(|stored| stored == text.as_bytes()) {
        NewFile::save(&path, text.as_bytes(), Existing::Refuse, Readers::Anyone)
            .map_err(|error| error.hint("give -o a new file, or a folder"))?;
    }
    Ok(path)
}

impl Policy {
    /// Also counts the signed decisions in these files and folders, as if the recorder had taken them in last.
    pub fn with_decisions(mut self, paths: &[PathBuf]) -> Result<Self> {
        let mut delivered = DeliveredDecisions::default();
        for path in files_at(paths)? {
            read(&path)?.into_iter().for_each(|(session, signed)| delivered.add(session, signed));
        }
        self.approvers.delivered = delivered.into();
        Ok(self)
    }
}

/// These files, and every `*.decision` in these folders.
pub fn files_at(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for path in paths {
        if !path.is_dir() {
            found.push(path.clone());
            continue;
        }
        let inside = std::fs::read_dir(path).context(format_args!("cannot read {}", path.display()))?.flatten();
        let visible =
            inside.filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b".")).map(|entry| entry.path());
        found.extend(visible.filter(|path| path.extension().is_some_and(|own| own.eq_ignore_ascii_case(EXTENSION))));
    }
    found.sort();
    Ok(found)
}

/// The decisions in one file, each with its session. Every signature is sound; whose it is, is for the checks.
pub fn read(path: &Path) -> Result<Vec<(String, SignedDecision)>> {
    let doc = Doc::parse(files::read_text(path)?).ok().filter(|doc| doc.root().list("decisions").next().is_some());
    let doc = doc.ok_or_else(|| {
        Error::new(format_args!("{} is not a decision file", path.display()))
            .hint("`proofmark decide --detach` writes one")
    })?;
    doc.root().list("decisions").map(|item| sound(item).map_err(|error| error.within(path.display()))).collect()
}

fn sound(item: Json<'_>) -> Result<(String, SignedDecision)> {
    let session = item.pointer("/statement/session").and_then(Json::as_str);
    let (Some(statement), Some(session)) = (item.get("statement"), session) else {
        return Err(Error::new("a decision in it names no session"));
    };
    let mut signed = SignedDecision { statement: String::new(), delivered: true, ..SignedDecision::in_entry(item) };
    json::write_canonical(&mut signed.statement, statement);
    trust::signer_of(&signed.signature, Purpose::Approval, signed.statement.as_bytes()).map_err(|why| {
        Error::new(format_args!("a signature in it is bad: {why}")).hint("get the file again from its approver")
    })?;
    Ok((session.into_owned(), signed))
}

/// The entry for a decision that came as a file.
pub fn draft(signed: &SignedDecision, now: jiff::Timestamp) -> Result<Draft> {
    let signature = serde_json::json!(signed.signature);
    let text = format!(r#"{{"delivered":true,"signature":{signature},"statement":{}}}"#, signed.statement);
    Ok(Draft::new(EntryKind::Approval, Doc::parse(text).context("cannot write an entry")?.root(), Some(now)))
}
