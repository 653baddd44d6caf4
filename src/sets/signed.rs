//! A folder's list together with its signature.

use std::io::Write;
use std::path::Path;

use super::codes::{LIST_ALTERED, LIST_UNSIGNED};
use super::list::List;
use super::{LIST, SIGNATURE, folder, list_name};
use crate::checks::origin::Signer;
use crate::error::{Context, Error, Result};
use crate::files::{Existing, NewFile, Readers};
use crate::finding::Finding;
use crate::json::Digest;
use crate::trust::{self, PublicKey, Purpose, SignatureError, SigningKey};
use crate::verify::Terms;
use crate::{files, limits};

/// The bytes of a list, read once, and who stands behind them.
pub struct SignedList {
    /// The list's name in its folder.
    pub(super) name: String,
    bytes: Vec<u8>,
    /// The signature's file, as it is stored.
    pub(super) signature: Option<Vec<u8>>,
    /// The namespace that it is signed in, if that is the publisher's own.
    own_namespace: Option<String>,
    /// The key of a sound signature, trusted or not, or why there is none.
    pub key: Result<PublicKey, Box<Finding>>,
}

impl SignedList {
    /// `None` if the folder has no `SHA256SUMS`.
    pub fn read(folder: &Path) -> Result<Option<Self>> {
        Self::read_named(folder, LIST)
    }

    /// The list that the caller named, or else the folder's under any of the usual names.
    pub(super) fn find(folder: &Path, name: Option<&str>) -> Result<Option<Self>> {
        let name = name.map_or_else(|| list_name::find(folder), |name| Ok(Some(name.to_owned())))?;
        name.map_or(Ok(None), |name| Self::read_named(folder, &name))
    }

    pub(super) fn read_named(folder: &Path, name: &str) -> Result<Option<Self>> {
        let Some(bytes) = read_regular(&folder.join(name))? else { return Ok(None) };
        let signature_name = list_name::signature_of(name);
        let signature = read_regular(&folder.join(&signature_name))?;
        let armoured = armour_of(signature.as_deref());
        // What was signed as a seal or a decision can never pose as a list.
        let is_own =
            |namespace: &String| namespace != Purpose::File.namespace() && !namespace.starts_with("proofmark-");
        let own_namespace = trust::namespace_of(&armoured).filter(is_own);
        let namespace = own_namespace.as_deref().unwrap_or(Purpose::File.namespace());
        let signer_of = |message: &[u8]| trust::signer_in(&armoured, namespace, message);
        let key = match signer_of(&bytes) {
            Ok(key) => Ok(key),
            Err(_) if signature.is_none() => Err(Finding::new(&LIST_UNSIGNED, format!("there is no {signature_name}"))),
            Err(SignatureError::Invalid) if signer_of(as_first_saved(&bytes).as_bytes()).is_ok() => {
                return Err(Error::new(format_args!(
                    "an editor or a checkout has changed the line endings, spacing or encoding of {name} since it was signed"
                ))
                .hint("a set is signed byte for byte: get the original, and in Git mark it `-text` in .gitattributes"));
            }
            Err(SignatureError::Invalid) => {
                Err(Finding::new(&LIST_ALTERED, format_args!("{signature_name} does not match {name}")))
            }
            Err(why) => Err(Finding::new(&LIST_UNSIGNED, format_args!("{signature_name} does not count: {why}"))),
        };
        Ok(Some(Self { name: name.to_owned(), bytes, signature, own_namespace, key: key.map_err(Box::new) }))
    }

    /// The trusted signer, or why there is none.
    pub(super) fn signer(&self, terms: &Terms) -> Result<Signer, Box<Finding>> {
        let (key, time) = (self.key.clone()?, terms.dates.judged_at(self.signature_digest(), terms.now));
        match &self.own_namespace {
            Some(namespace) => Signer::named(key, terms.anchor.trust().name_in(key, namespace, time)),
            None => terms.anchor.signer(key, Purpose::File, time),
        }
    }

    pub(super) fn digest(&self) -> Digest {
        Digest::of(&self.bytes)
    }

    /// What a time stamp knows the signature by.
    pub(super) fn signature_digest(&self) -> Digest {
        Digest::of(armour_of(self.signature.as_deref()))
    }

    pub fn list(&self) -> Result<List> {
        let text = files::text_of(&self.bytes).context("cannot read it");
        text.and_then(|text| List::parse_named(&text, &self.name)).map_err(|error| error.within(&self.name))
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

pub(super) fn read_regular(path: &Path) -> Result<Option<Vec<u8>>> {
    let cannot_read = || format!("cannot read {}", path.display());
    match path.symlink_metadata() {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(None),
        Ok(found) if !found.is_file() => Err(Error::new(format_args!("{} is not a regular file", path.display()))),
        _ => files::read_limited(folder::open(path)?, limits::FILE_BYTES).map(Some).context(cannot_read()),
    }
}

pub(super) const BEGIN: &str = "-----BEGIN SSH SIGNATURE-----";
pub(super) const END: &str = "-----END SSH SIGNATURE-----";

fn armour_of(file: Option<&[u8]>) -> String {
    respelt(&files::text_of(file.unwrap_or_default()).unwrap_or_default())
}

/// The armour as `ssh-keygen` spells it. It is not signed, and other signers wrap it at other widths.
pub(super) fn respelt(armoured: &str) -> String {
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
