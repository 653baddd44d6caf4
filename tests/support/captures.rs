//! The sessions in `tests/captures`, served again over loopback.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::http::Routes;
use super::{KEY, project};

/// The policy of the second column of `expected.tsv`.
pub const WRITES_DECLARED: &str =
    "[tools]\nwrite = [\"inventory/append_note\", \"inventory/tag_item\", \"warehouse/call_tool\"]\n";

pub const STATE: &str = r#"
[[state]]
hash = { tool = "inventory/state_hash", at = "/sha256" }
changed_by = ["inventory/*"]
"#;

pub const RECOMPUTE: &str = r#"
[[recompute]]
after = "inventory/set_stock"
command = "printf %s '{payload}' | sha256sum"
equals = { tool = "inventory/state_hash", at = "/sha256" }
"#;

#[derive(Debug, Clone)]
pub struct Capture {
    /// What happened: the name of its folder, less the number that orders the folders.
    pub name: String,
    pub folder: PathBuf,
    pub session: String,
    pub routes: Routes,
}

impl Capture {
    pub fn all() -> Vec<Self> {
        folders().into_iter().map(|folder| Self::at(folder, "http.jsonl")).collect()
    }

    /// Each with its bundle, but for the one that was deleted and cannot be recorded.
    pub fn recorded() -> impl Iterator<Item = (Self, Vec<u8>)> {
        Self::all().into_iter().filter(|capture| capture.name != "deleted-session").map(|capture| {
            let bundle = capture.bundle();
            (capture, bundle)
        })
    }

    /// By its name, such as `write-approved`.
    pub fn load(name: &str) -> Self {
        Self::load_at(name, "http.jsonl")
    }

    /// As it stood at an earlier moment, such as `http.before-change.jsonl`.
    pub fn load_at(name: &str, file: &str) -> Self {
        let folder = folders().into_iter().find(|folder| name_of(folder) == name);
        Self::at(folder.unwrap_or_else(|| panic!("no capture is called {name}")), file)
    }

    fn at(folder: PathBuf, file: &str) -> Self {
        let exchanges = std::fs::read_to_string(folder.join(file)).unwrap();
        let exchanges: Vec<Value> = exchanges.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        let text = |exchange: &Value, key: &str| exchange[key].as_str().unwrap().to_owned();
        let session = exchanges
            .iter()
            .find_map(|exchange| Some(text(exchange, "path").strip_prefix("/api/v1/sessions/")?.to_owned()))
            .unwrap();
        let route = |exchange: &Value| {
            (text(exchange, "path"), (exchange["status"].as_u64().unwrap() as u16, text(exchange, "body")))
        };
        Self {
            name: name_of(&folder).to_owned(),
            folder,
            session,
            routes: Routes(exchanges.iter().map(route).collect()),
        }
    }

    /// The same session with some text replaced in every reply.
    #[track_caller]
    pub fn edited(&self, from: &str, to: &str) -> Self {
        assert!(self.routes.0.values().any(|(_, body)| body.contains(from)), "{} has no {from}", self.name);
        let mut edited = self.clone();
        edited.routes.0.values_mut().for_each(|(_, body)| *body = body.replace(from, to));
        edited
    }

    pub fn try_bundle(&self) -> proofmark::Result<Vec<u8>> {
        let stub = self.routes.serve();
        Ok(proofmark::record(&stub.client(), &self.session, &KEY, || Ok(Vec::new()), |_, _| {})?.0)
    }

    /// Records it over HTTP, sealed by [`KEY`].
    pub fn bundle(&self) -> Vec<u8> {
        self.try_bundle().unwrap()
    }

    pub fn truth(&self) -> String {
        std::fs::read_to_string(self.folder.join("truth.json")).unwrap()
    }
}

fn folders() -> Vec<PathBuf> {
    let paths = std::fs::read_dir(project("tests/captures")).unwrap().map(|entry| entry.unwrap().path());
    let mut folders: Vec<_> = paths.filter(|path| path.is_dir()).collect();
    folders.sort();
    folders
}

fn name_of(folder: &Path) -> &str {
    folder.file_name().unwrap().to_str().unwrap().split_once('-').unwrap().1
}
