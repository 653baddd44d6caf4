//! The parts of a call that revision 2026-07-28 repeats in HTTP headers.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use foldhash::HashMap;
use reqwest::header::HeaderName;

use crate::json::{Doc, Json, Kind};

pub const REVISION: &str = "mcp-protocol-version";

/// By tool, each argument that its schema marks with `x-mcp-header`: the header, and the argument's pointer.
#[derive(Default)]
pub struct HeaderArguments(HashMap<String, Vec<(String, String)>>);

impl HeaderArguments {
    pub fn of(tools: Json<'_>) -> Self {
        let marked = |tool: Json<'_>| {
            let mut found = Vec::new();
            collect(tool.get("inputSchema")?, "", &mut found);
            Some((tool.text("name")?.into_owned(), found))
        };
        Self(tools.items().filter_map(marked).collect())
    }

    pub fn for_call(&self, tool: &str, arguments: &str) -> Vec<(String, String)> {
        let arguments = Doc::parse(arguments).ok();
        let mirror = |(header, pointer): &(String, String)| {
            let value = arguments.as_ref()?.root().pointer(pointer)?;
            let is_plain = matches!(value.kind(), Kind::Bool | Kind::Number);
            Some((header.clone(), encoded(&value.as_str().or(is_plain.then(|| value.raw().into()))?)))
        };
        let marked = self.0.get(tool).into_iter().flatten();
        marked.filter_map(mirror).chain([("mcp-name".to_owned(), encoded(tool))]).collect()
    }
}

/// Only a chain of `properties` leads to a marked argument.
fn collect(schema: Json<'_>, pointer: &str, found: &mut Vec<(String, String)>) {
    for (name, property) in schema.get("properties").into_iter().flat_map(Json::members) {
        let pointer = format!("{pointer}/{}", name.replace('~', "~0").replace('/', "~1"));
        collect(property, &pointer, found);
        let header = property.text("x-mcp-header").map(|name| format!("mcp-param-{name}"));
        found.extend(header.filter(|header| HeaderName::try_from(header).is_ok()).map(|header| (header, pointer)));
    }
}

fn encoded(value: &str) -> String {
    let is_safe = value.trim() == value && value.bytes().all(|byte| (b' '..=b'~').contains(&byte));
    let looks_encoded = value.starts_with("=?base64?") && value.ends_with("?=");
    if is_safe && !looks_encoded { value.to_owned() } else { format!("=?base64?{}?=", STANDARD.encode(value)) }
}
