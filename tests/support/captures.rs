//! The sessions in `tests/captures`, served again over loopback.

use std::path::PathBuf;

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
    pub name: String,
    pub folder: PathBuf,
    pub session: String,
    pub routes: Routes,
}

impl Capture {
    pub fn all() -> Vec<Self> {
        names().iter().map(|name| Self::at(name, "http.jsonl")).collect()
    }

    /// By its number, such as `18a`.
    pub fn load(number: &str) -> Self {
        Self::load_at(number, "http.jsonl")
    }

    /// As it stood at an earlier moment, such as `http.before-change.jsonl`.
    pub fn load_at(number: &str, file: &str) -> Self {
        Self::at(names().iter().find(|name| name.starts_with(&format!("{number}-"))).unwrap(), file)
    }

    fn at(name: &str, file: &str) -> Self {
        let folder = project("tests/captures").join(name);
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
        Self { name: name.to_owned(), folder, session, routes: Routes(exchanges.iter().map(route).collect()) }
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
        Ok(proofmark::record::record(&stub.client(), &self.session, &KEY, || Ok(Vec::new()), |_, _| {})?.0)
    }

    /// Records it over HTTP, sealed by [`KEY`].
    pub fn bundle(&self) -> Vec<u8> {
        self.try_bundle().unwrap()
    }

    pub fn truth(&self) -> String {
        std::fs::read_to_string(self.folder.join("truth.json")).unwrap()
    }
}

fn names() -> Vec<String> {
    let folders =
        std::fs::read_dir(project("tests/captures")).unwrap().map(Result::unwrap).filter(|entry| entry.path().is_dir());
    let mut names: Vec<_> = folders.map(|entry| entry.file_name().into_string().unwrap()).collect();
    names.sort();
    names
}
