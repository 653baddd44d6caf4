//! A folder's list together with its signature.

use std::io::Write;
use std::path::Path;

use super::codes::{LIST_ALTERED, LIST_UNSIGNED};
use super::list::List;
use super::{LIST, SIGNATURE, folder};
use crate::checks::origin::Signer;
use crate::error::{Context, Error, Result};
use crate::files::{Existing, NewFile, Readers};
use crate::finding::Finding;
use crate::json::Digest;
use crate::trust::{self, PublicKey, Purpose, SignatureError, SigningKey};
use crate::verify::Terms;
use crate::{files, limits};

/// The bytes of a list, read once, and who stands behind them.
pub struct Signed {
    bytes: Vec<u8>,
    /// The key of a sound signature, trusted or not, or why there is none.
    pub key: Result<PublicKey, Box<Finding>>,
}

impl Signed {
    /// `None` if the folder has no list.
    pub fn read(folder: &Path) -> Result<Option<Self>> {
        let Some(bytes) = read_regular(&folder.join(LIST))? else { return Ok(None) };
        let unsigned = |why: String| Err(Box::new(Finding::new(&LIST_UNSIGNED, why)));
        let Some(signature) = read_regular(&folder.join(SIGNATURE))? else {
            return Ok(Some(Self { bytes, key: unsigned(format!("there is no {SIGNATURE}")) }));
        };
        let armoured = respelt(&files::text_of(&signature).unwrap_or_default());
        let signer_of = |message: &[u8]| trust::signer_of(&armoured, Purpose::File, message);
        let key = match signer_of(&bytes) {
            Ok(key) => Ok(key),
            Err(SignatureError::Invalid) if signer_of(as_first_saved(&bytes).as_bytes()).is_ok() => {
                return Err(Error::new(format_args!(
                    "an editor or a checkout has changed the line endings, spacing or encoding of {LIST} since it was signed"
                ))
                .hint("a set is signed byte for byte: get the original, and in Git mark it `-text` in .gitattributes"));
            }
            Err(SignatureError::Invalid) => {
                Err(Box::new(Finding::new(&LIST_ALTERED, format_args!("{SIGNATURE} does not match {LIST}"))))
            }
            Err(why) => unsigned(format!("{SIGNATURE} does not count: {why}")),
        };
        Ok(Some(Self { bytes, key }))
    }

    /// The trusted signer, or why there is none.
    pub(super) fn signer(&self, terms: &Terms) -> Result<Signer, Box<Finding>> {
        terms.anchor.signer(self.key.clone()?, Purpose::File, terms.now)
    }

    pub(super) fn digest(&self) -> Digest {
        Digest::of(&self.bytes)
    }

    pub fn list(&self) -> Result<List> {
        let text = files::text_of(&self.bytes).context("cannot read it");
        text.and_then(|text| List::parse(&text)).map_err(|error| error.within(LIST))
    }
}

/// A list and its signature that are yet to be written.
pub struct NewList {
    list: NewFile,
    signature: NewFile,
}

impl NewList {
    /// Fails early, before any file is hashed, if the two could not be written.
    pub fn create(folder: &Path, existing: Existing, readers: Readers) -> Result<Self> {
        let create = |name| {
            let path = folder.join(name);
            let in_the_way = existing == Existing::Refuse && path.is_file();
            NewFile::create(&path, existing, readers)
                .map_err(|error| if in_the_way { error.hint("pass --force to seal the folder anew") } else { error })
        };
        Ok(Self { list: create(LIST)?, signature: create(SIGNATURE)? })
    }

    /// Writes `SHA256SUMS` and `SHA256SUMS.sig`.
    pub fn sign(mut self, list: &List, key: &SigningKey) -> Result<()> {
        let text = list.text();
        if text.len() > limits::FILE_BYTES {
            let mebibytes = limits::FILE_BYTES / limits::MIB;
            return Err(Error::new(format_args!("{LIST} would be over the limit of {mebibytes} MiB"))
                .hint("split the folder into several sets"));
        }
        let signature = key.sign(Purpose::File, text.as_bytes())?;
        // Both are written out before either replaces anything, in case the disk is full.
        for (file, content) in [(&mut self.list, text), (&mut self.signature, signature)] {
            file.write_all(content.as_bytes())
                .and_then(|()| file.flush())
                .context(format_args!("cannot write {LIST}"))?;
        }
        self.list.commit()?;
        self.signature.commit()
    }
}

fn read_regular(path: &Path) -> Result<Option<Vec<u8>>> {
    let cannot_read = || format!("cannot read {}", path.display());
    match path.symlink_metadata() {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(None),
        Ok(found) if !found.is_file() => Err(Error::new(format_args!("{} is not a regular file", path.display()))),
        _ => files::read_limited(folder::open(path)?, limits::FILE_BYTES).map(Some).context(cannot_read()),
    }
}

/// The armour as `ssh-keygen` spells it. It is not signed, and other signers wrap it at other widths.
fn respelt(armoured: &str) -> String {
    const BEGIN: &str = "-----BEGIN SSH SIGNATURE-----";
    const END: &str = "-----END SSH SIGNATURE-----";
    let body = armoured.trim().strip_prefix(BEGIN).and_then(|rest| rest.strip_suffix(END)).unwrap_or_default();
    let mut text = BEGIN.to_owned();
    for (index, char) in body.chars().filter(|char| !char.is_ascii_whitespace()).enumerate() {
        text.extend((index % 70 == 0).then_some('\n'));
        text.push(char);
    }
    format!("{text}\n{END}\n")
}

/// Serves only to tell a resaved list from a forged one. Nothing is believed on the strength of it.
fn as_first_saved(bytes: &[u8]) -> String {
    let text = files::text_of(bytes).unwrap_or_default();
    text.lines().map(str::trim_ascii).filter(|line| !line.is_empty()).flat_map(|line| [line, "\n"]).collect()
}
