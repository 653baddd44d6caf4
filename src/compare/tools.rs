//! The tools: both runs were offered the same ones, with the same descriptions, schemas and annotations.

use std::collections::{BTreeMap, BTreeSet};

use super::fields::{FieldComparer, describe};
use super::run::{Run, RunToolList};
use super::{ComparedSection, SIDES};
use crate::finding::{Check, Finding};
use crate::json::{self, Json, Kind};
use crate::phrases::shortened;
use crate::policy::compare::{ComparedValue, Facet};
use crate::trail::ToolName;

crate::finding::codes! {
    TOOL_DIFFERS = "tool-differs", Tools, Fail,
        "A tool was added or removed, or its description, schemas or annotations changed.",
        "Review the change: annotations decide what waits for approval. To accept it, add { tool, definition } to ignore in the policy's [compare] table.";
    TOOLS_UNKNOWN = "tools-not-comparable", Tools, Unproven,
        "One run lacks a connector's list of tools, or has parts of it withheld.",
        "Replay the same bundles against both servers, and compare the two replays, unredacted.";
}

/// What reaches the model or the approval gate. TrueForge adds members of its own, and MCP clients drop others.
const DEFINING: [&str; 6] = ["annotations", "description", "inputSchema", "name", "outputSchema", "title"];

/// The annotations that TrueForge's MCP client keeps.
const ANNOTATIONS: [&str; 5] = ["destructiveHint", "idempotentHint", "openWorldHint", "readOnlyHint", "title"];

/// The characters of a definition that a row shows.
const SHOWN: usize = 1200;

pub(super) fn compare(runs: [&Run; 2], differ: &FieldComparer<'_>) -> ComparedSection {
    let mut section = ComparedSection::new(Check::Tools);
    let called = runs.iter().flat_map(|run| &run.calls).filter_map(|call| call.tool.server.as_deref());
    let listed = runs.iter().flat_map(|run| run.tools.keys()).map(String::as_str);
    // A replay lists only the connectors that it calls, whatever else the agent had.
    let is_mixed = runs[0].is_replay != runs[1].is_replay;
    let connectors: BTreeSet<_> = called.chain(listed.filter(|_| !is_mixed)).collect();
    for connector in &connectors {
        let versions = runs.map(|run| run.tools.get(*connector).map_or(&[][..], Vec::as_slice));
        for index in 0..versions[0].len().max(versions[1].len()).max(1) {
            let listings = versions.map(|versions| versions.get(index).or(versions.last()));
            compare_listings(&mut section, connector, index, listings, is_mixed, differ);
        }
    }
    if section.rows.is_empty() && section.findings.is_empty() {
        section.findings.push(Finding::new(&TOOLS_UNKNOWN, "neither run lists any tool"));
    }
    section
}

fn compare_listings(
    section: &mut ComparedSection,
    connector: &str,
    version: usize,
    listings: [Option<&RunToolList>; 2],
    is_mixed: bool,
    differ: &FieldComparer<'_>,
) {
    let entry = listings[1].map(|listing| listing.entry);
    let lists = match listings.map(|listing| Some(definitions(listing?.parsed()?.root(), is_mixed))) {
        [Some(first), Some(second)] => [first, second],
        [first, _] => {
            let message =
                format!("the {} does not have {connector}'s tools in full", SIDES[usize::from(first.is_some())]);
            return section.findings.push(Finding::new(&TOOLS_UNKNOWN, message).at(entry));
        }
    };
    for key in lists.iter().flat_map(BTreeMap::keys).collect::<BTreeSet<_>>() {
        let (tool, sides) =
            (ToolName::on(connector, &key.0), lists.each_ref().map(|list| list.get(key).map(String::as_str)));
        let title = if version == 0 { tool.to_string() } else { format!("{tool}, as listed later,") };
        let mut fields = differ.fields(ComparedValue::Tool(Facet::Definition, &tool), "", sides);
        let what = match sides {
            _ if fields.is_empty() => None,
            [None, _] => Some("is new".to_owned()),
            [_, None] => Some("is gone".to_owned()),
            _ => Some(format!("changed: {}", describe(&fields))),
        };
        fields.retain(|field| !field.place.is_empty());
        let finding =
            what.map(|what| Finding::new(&TOOL_DIFFERS, format_args!("{title} {what}")).about(&tool).at(entry));
        let shown = sides.map(|side| side.map(|text| shortened(text, SHOWN).into_owned()));
        section.add(title, shown, fields, finding.into_iter().collect());
    }
}

/// By name, and by how often that name was listed before. `is_mixed` says that one run is a recording.
fn definitions(listing: Json<'_>, is_mixed: bool) -> BTreeMap<(String, usize), String> {
    let (mut definitions, mut seen) = (BTreeMap::new(), BTreeMap::<_, usize>::new());
    for tool in listing.list("tools") {
        let (name, mut definition) = (tool.text("name").unwrap_or_default(), String::new());
        let defining =
            |(key, value): &(Json<'_>, Json<'_>)| !value.is_null() && DEFINING.iter().any(|name| key.is(name));
        json::write_object(&mut definition, tool.pairs().filter(defining));
        if let Some(annotations) = tool.get("annotations").filter(|own| is_mixed && own.kind() == Kind::Object) {
            let (mut all, mut known) = (String::from(r#"{"annotations":"#), String::from(r#"{"annotations":"#));
            json::write_canonical(&mut all, annotations);
            json::write_object(
                &mut known,
                annotations.pairs().filter(|(key, _)| ANNOTATIONS.iter().any(|name| key.is(name))),
            );
            definition = definition.replacen(&all, &known, 1);
        }
        let count = seen.entry(name.clone()).or_default();
        definitions.insert((name.into_owned(), *count), definition);
        *count += 1;
    }
    definitions
}
