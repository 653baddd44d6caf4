//! The command that repeats a page's verdict, and the names that the page gives to its maker's files.
//!
//! A page is passed on, so it holds no absolute path:
//!
//! | A path that was given | Is shown |
//! |---|---|
//! | Relative | As it was typed |
//! | Inside the working folder | From there |
//! | Inside the folder that holds all the evidence | From there |
//! | Elsewhere | By its name, and that of its folder if another has the same |

use std::cmp::Reverse;
use std::fmt::Display;
use std::path::{Path, PathBuf};

use super::frame::{as_argument, command_line};
use crate::sets;

/// One word of a command.
pub enum Word {
    Text(String),
    /// What is judged.
    Evidence(PathBuf),
    /// Any other file or folder.
    File(PathBuf),
}

impl From<&str> for Word {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

impl Word {
    fn path(&self) -> Option<&Path> {
        match self {
            Self::Text(_) => None,
            Self::Evidence(path) | Self::File(path) => Some(path),
        }
    }
}

pub struct Invocation {
    pub(super) command: String,
    /// Each absolute path, the longest first, with what stands for it.
    names: Vec<(String, String)>,
}

/// A command that is spelt out already, and names no absolute path.
impl From<String> for Invocation {
    fn from(command: String) -> Self {
        Self { command, names: Vec::new() }
    }
}

impl Invocation {
    pub fn new(words: &[Word], working_folder: &Path) -> Self {
        let evidence = words.iter().filter(|word| matches!(word, Word::Evidence(_))).filter_map(Word::path);
        let holds_evidence = |folder: &&Path| evidence.clone().all(|path| path.starts_with(folder));
        let shared = evidence.clone().next().and_then(|first| first.ancestors().skip(1).find(holds_evidence));
        // From the root, a path would still be all there.
        let bases: Vec<_> = [working_folder].into_iter().chain(shared).filter(|base| base.parent().is_some()).collect();
        let paths = words.iter().filter_map(Word::path);
        let shown = |path: &Path| {
            if path.is_relative() {
                return as_argument(path);
            }
            let is_namesake = |other: &Path| other != path && other.file_name() == path.file_name();
            let near = path.ancestors().nth(if paths.clone().any(is_namesake) { 2 } else { 1 });
            let inside = bases.iter().copied().chain(near).find_map(|base| path.strip_prefix(base).ok());
            as_argument(inside.filter(|inside| !inside.as_os_str().is_empty()).unwrap_or(Path::new(".")))
        };

        let mut names = Vec::new();
        for path in paths.clone().filter(|path| path.is_absolute() && path.parent().is_some()) {
            names.push((path.components().as_path().display().to_string(), shown(path)));
            // A file's verdict can rest on the list of a folder around it.
            let lists = path.ancestors().skip(1).filter(|folder| folder.parent().is_some());
            let lists = lists.map(|folder| folder.join(sets::LIST));
            names.extend(lists.map(|list| (list.display().to_string(), sets::LIST.to_owned())));
        }
        names.sort_by_key(|(path, _)| Reverse(path.len()));
        let spelt = words.iter().map(|word| match word {
            Word::Text(text) => text.clone(),
            Word::Evidence(path) | Word::File(path) => shown(path),
        });
        Self { command: command_line(spelt), names }
    }

    /// A path or a message of ours, as the page may show it.
    pub(super) fn public(&self, text: impl Display) -> String {
        self.names.iter().fold(text.to_string(), |text, (path, name)| text.replace(path, name))
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn no_path_is_shown_from_the_root_and_namesakes_stay_apart() {
        for (folder, [old, new, key], expected) in [
            ("/home/a", ["v1/run", "../v2/run", "key"], "v1/run ../v2/run key"),
            ("/home/a", ["/home/a/v1/run", "/home/a/v2/run", "/home/a/keys/key"], "v1/run v2/run keys/key"),
            ("/", ["/home/a/v1/run", "/home/a/v2/run", "/etc/keys/key"], "v1/run v2/run key"),
            ("/srv", ["/home/a/v1/run", "/mnt/b/v2/run", "/srv/-key"], "v1/run v2/run ./-key"),
        ] {
            let words = [Word::Evidence(old.into()), Word::Evidence(new.into()), Word::File(key.into())];
            assert_eq!(Invocation::new(&words, Path::new(folder)).command, expected);
        }
    }
}
