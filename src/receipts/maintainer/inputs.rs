//! What is fixed before a run: the sealed corpus, and the prior knowledge.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::canonical;
use super::codes::{CONTRADICTION, FILE_MISSING, LINK, MALFORMED};
use crate::json::{Doc, Json};
use crate::receipts::ReceiptError;
use crate::receipts::beside::Beside;
use crate::receipts::shape::{Checked, Hex, all_differ, fault, require, says, typed};

/// The most that a corpus, or any one file in it, may hold.
pub const CORPUS_BYTES: usize = 30_000;
const CAPABILITIES: &str = "agent-capability-manifest-v2.json";

/// The bytes of the file `name`, which must have the hash `stated`.
pub fn bound(beside: &Beside, name: &str, stated: &str) -> Result<Vec<u8>, ReceiptError> {
    let bytes = beside.read(name)?.ok_or_else(|| fault(&FILE_MISSING, format_args!("{name} is not beside it")))?;
    require(*Hex::of(&bytes) == *stated, &LINK, format_args!("{name} does not have the hash {stated:.64}"))?;
    Ok(bytes)
}

pub fn strict(name: &str, bytes: &[u8]) -> Checked<Doc<'static>> {
    canonical::parse(bytes).map_err(|why| fault(&MALFORMED, format_args!("{name} {why}")))
}

/// A file that must be its own canonical form, byte for byte.
pub fn exact(name: &str, bytes: &[u8]) -> Checked<Doc<'static>> {
    let doc = strict(name, bytes)?;
    require(
        canonical::text(doc.root()).as_bytes() == bytes,
        &MALFORMED,
        format_args!("{name} is not in canonical form"),
    )?;
    Ok(doc)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    schema: String,
    corpus_id: String,
    pub files: Vec<ListedFile>,
    pub verification: Verification,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ListedFile {
    pub path: String,
    pub sha256: Hex,
    pub size_bytes: u32,
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Verification {
    argv: Vec<String>,
    timeout_ms: u32,
}

/// Each file's text, by its path.
pub type Corpus = BTreeMap<String, String>;

impl Manifest {
    pub fn read(bytes: &[u8]) -> Checked<Self> {
        const NAME: &str = "the corpus manifest";
        let manifest: Self = typed(exact(NAME, bytes)?.root(), &MALFORMED, NAME)?;
        let Self { files, verification: Verification { argv, timeout_ms }, .. } = &manifest;
        let is_safe =
            |path: &str| !path.contains(['\\', '\0']) && path.split('/').all(|part| !["", ".", ".."].contains(&part));
        [
            (manifest.schema == "judgment_corpus/v1", "has another schema"),
            ((1..=128).contains(&manifest.corpus_id.len()), "has a corpus_id that is not 1 to 128 bytes"),
            ((1..=32).contains(&files.len()), "does not list 1 to 32 files"),
            (files.iter().all(|file| is_safe(&file.path)), "has a path that is not plain and relative"),
            (files.is_sorted_by(|one, next| one.path < next.path), "has paths that repeat or are out of order"),
            (
                files.iter().all(|file| file.size_bytes > 0) && manifest.size() <= CORPUS_BYTES,
                "lists an empty file, or too many bytes",
            ),
            (
                (1..=16).contains(&argv.len()) && argv.iter().all(|word| (1..=1024).contains(&word.len())),
                "has an argv out of bounds",
            ),
            ((1..=60_000).contains(timeout_ms), "has a timeout out of bounds"),
        ]
        .into_iter()
        .try_for_each(|(holds, otherwise)| require(holds, &MALFORMED, format_args!("{NAME} {otherwise}")))?;
        Ok(manifest)
    }

    pub fn size(&self) -> usize {
        self.files.iter().map(|file| file.size_bytes as usize).fold(0, usize::saturating_add)
    }

    pub fn file(&self, path: &str) -> Option<&ListedFile> {
        self.files.iter().find(|file| file.path == path)
    }

    /// Reads the listed files from under `prefix`.
    pub fn corpus(&self, beside: &Beside, prefix: &str) -> Result<Corpus, ReceiptError> {
        let read = |file: &ListedFile| {
            let name = format!("{prefix}{}", file.path);
            let text = String::from_utf8(bound(beside, &name, &file.sha256)?).ok();
            let text = text.filter(|text| text.len() == file.size_bytes as usize);
            let text = text.ok_or_else(|| fault(&MALFORMED, format_args!("{name} is not UTF-8 of the listed size")))?;
            Ok((file.path.clone(), text))
        };
        // An altered file is worse than a missing one, so every file is looked at.
        let (corpus, failures): (Vec<_>, Vec<Result<_, ReceiptError>>) =
            self.files.iter().map(read).partition(Result::is_ok);
        let worst =
            failures.into_iter().min_by_key(|failure| failure.as_ref().is_err_and(|stop| stop.is(&FILE_MISSING)));
        worst.into_iter().chain(corpus).collect()
    }
}

pub struct PriorRun {
    pub sha256: Hex,
    doc: Doc<'static>,
}

impl PriorRun {
    /// `manifest` is the hash of the corpus manifest that the run used.
    pub fn read(bytes: &[u8], manifest: &str) -> Checked<Self> {
        let prior = Self { sha256: Hex::of(bytes), doc: strict("the prior", bytes)? };
        let root = prior.root();
        let known = ["prior_knowledge/v1", "prior_knowledge/v2"].iter().any(|schema| says(root, "/schema", schema));
        require(known, &MALFORMED, "the prior has another schema")?;
        let conditions =
            root.get("known_conditions").ok_or_else(|| fault(&MALFORMED, "the prior has no known_conditions"))?;
        let is_filled = |condition: Json<'_>| {
            let limits = [("id", 64), ("name", 256), ("description", 16_384)];
            limits.iter().all(|(key, most)| condition.text(key).is_some_and(|text| (1..=*most).contains(&text.len())))
        };
        let sound =
            conditions.items().all(is_filled) && all_differ(conditions.items().map(|condition| condition.text("id")));
        require(sound, &MALFORMED, "the prior's conditions do not each have their own id, a name and a description")?;
        let hash = Hex::of(canonical::text(conditions));
        let agrees = root.get("known_conditions_sha256").is_none_or(|stated| stated.is(&hash));
        require(agrees, &LINK, "the prior's conditions do not have its known_conditions_sha256")?;
        let same_corpus = prior.gives("corpus_manifest_sha256").is_some_and(|given| given.is(manifest));
        require(same_corpus, &CONTRADICTION, "the prior was frozen for another corpus")?;
        Ok(prior)
    }

    pub fn root(&self) -> Json<'_> {
        self.doc.root()
    }

    /// One of the hashes of what the agent is given.
    pub fn gives(&self, key: &str) -> Option<Json<'_>> {
        self.root().get("what_the_agent_is_given")?.get(key)
    }

    pub fn knows(&self, id: &str) -> bool {
        self.root().list("known_conditions").any(|condition| says(condition, "/id", id))
    }

    /// The caller supplies no tools, and a capability manifest that is at hand is the one that was frozen.
    pub fn require_tool_surface(&self, beside: &Beside) -> Result<(), ReceiptError> {
        let gives = |key, hash: Hex| self.gives(key).is_some_and(|given| given.is(&hash));
        let no_tools = gives("caller_tool_descriptions_sha256", Hex::of("[]\n"));
        require(no_tools, &CONTRADICTION, "the prior does not give the agent an empty list of the caller's tools")?;
        let Some(bytes) = beside.read(CAPABILITIES)? else { return Ok(()) };
        let frozen = gives("runtime_tool_surface_manifest_sha256", Hex::of(&bytes));
        require(frozen, &LINK, format_args!("{CAPABILITIES} does not have the hash that the prior gives"))?;
        let capabilities = exact(CAPABILITIES, &bytes)?;
        let surface = capabilities.root().get("runtime_tool_surface").map(canonical::text).unwrap_or_default();
        Ok(require(
            gives("runtime_tool_surface_sha256", Hex::of(surface)),
            &LINK,
            "the tool surface is not the one that the prior gives",
        )?)
    }
}
