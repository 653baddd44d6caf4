//! What the auditor chose. The page puts each choice in a folder named for its slot, as one file or folder.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use proofmark::{Error, Result};

/// A zip is unpacked into the browser's memory.
const UNPACKED_BYTES: u64 = 1 << 30;

pub fn error(message: impl ToString, hint: &str) -> Error {
    Error { message: message.to_string(), hint: Some(hint.to_owned()) }
}

/// The file or folder in a slot, if one was chosen.
pub fn chosen(slot: &str) -> Option<PathBuf> {
    only_child(&Path::new("/").join(slot))
}

/// As [`chosen`], but a zip gives the folder that it holds.
pub fn unpacked(slot: &str) -> Result<Option<PathBuf>> {
    let Some(path) = chosen(slot) else { return Ok(None) };
    if !path.is_file() || !has_extension(&path, "zip") {
        return Ok(Some(path));
    }
    let folder = Path::new("/unpacked").join(slot).join(path.file_stem().unwrap_or_default());
    unpack(&path, &folder).map_err(|why| {
        let name = path.file_name().unwrap_or_default().display();
        error(format_args!("{name} cannot be unpacked here: {why}"), "unzip it yourself, and choose the folder")
    })?;
    Ok(Some(only_child(&folder).filter(|child| child.is_dir()).unwrap_or(folder)))
}

/// The policy itself, which may have come with the files that it names.
pub fn policy() -> Result<Option<PathBuf>> {
    let Some(path) = chosen("policy") else { return Ok(None) };
    if !path.is_dir() {
        return Ok(Some(path));
    }
    match <[_; 1]>::try_from(children(&path).filter(|child| has_extension(child, "toml")).collect::<Vec<_>>()) {
        Ok([policy]) => Ok(Some(policy)),
        Err(found) => Err(error(
            format_args!("there are {} .toml files where one policy should be", found.len()),
            "choose the policy alone, or with only the files that it names",
        )),
    }
}

fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|own| own.eq_ignore_ascii_case(extension))
}

fn children(folder: &Path) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn only_child(folder: &Path) -> Option<PathBuf> {
    let mut children = children(folder);
    children.next().filter(|_| children.next().is_none())
}

/// Unpacks all of it or fails, since part of a folder must not stand for the whole.
fn unpack(zip: &Path, folder: &Path) -> io::Result<()> {
    let mut archive = zip::ZipArchive::new(io::BufReader::new(File::open(zip)?))?;
    let mut room = UNPACKED_BYTES;
    fs::create_dir_all(folder)?;
    for index in 0..archive.len() {
        let mut entry = archive.by_index(index)?;
        let inside = entry.enclosed_name().ok_or_else(|| io::Error::other("a name in it leads out of the folder"))?;
        // macOS adds this folder to each zip that it makes.
        if entry.is_dir() || inside.starts_with("__MACOSX") {
            continue;
        }
        if entry.is_symlink() {
            return Err(io::Error::other(format!("{} is a link", inside.display())));
        }
        let path = folder.join(inside);
        path.parent().map(fs::create_dir_all).transpose()?;
        let mut file = io::BufWriter::with_capacity(1 << 20, File::create_new(path)?);
        let written = io::copy(&mut entry.by_ref().take(room + 1), &mut file)?;
        io::Write::flush(&mut file)?;
        room = room.checked_sub(written).ok_or_else(|| io::Error::other("it holds more than 1 GiB"))?;
    }
    Ok(())
}
