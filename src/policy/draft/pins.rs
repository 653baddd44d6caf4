//! Drafting the `[agent]` table from a session's spec and tool lists.

use std::collections::{BTreeMap, BTreeSet};

use super::{Drafter, commented, list, name};
use crate::bundle::EntryKind;
use crate::json::{Digest, Doc, Json};
use crate::policy::{Value, quoted};
use crate::trail::{InForce, Setup, ToolName};

impl Drafter<'_> {
    pub(super) fn agent(&self) -> String {
        let (trail, in_force) = (self.trail, InForce::new(self.trail));
        let mut out = "[agent]\n".to_owned();
        if let Some(setup) = trail.setups.last() {
            out += &format!("kind = {}\n", quoted(if setup.inline { "inline" } else { "saved" }));
            let mut shown = in_force.each_turn().map(|(_, shown)| shown.ok());
            let steady = shown.next().flatten().filter(|first| {
                in_force.mounted_outside.is_empty()
                    && shown.all(|next| next.is_some_and(|next| next.version == first.version))
            });
            out += &match steady {
                Some(shown) => format!("# The spec that was in force.\n{}", self.spec_pins(shown.setup)),
                None => format!(
                    "# The spec as it was recorded, which is not shown to have been in force for every turn. With these\n\
                     # pins such a session is unproven (spec-not-shown); `record --all --follow` shows it for later ones.\n{}",
                    commented(&self.spec_pins(setup))
                ),
            };
        }
        let schemas = self.schemas();
        if !schemas.is_empty() {
            out += "\n# The input schemas of the tools that were called.\n[agent.schemas]\n";
            out.extend(schemas.iter().map(|(tool, digest)| format!("{tool} = {digest}\n")));
        }
        out
    }

    fn spec_pins(&self, setup: &Setup) -> String {
        let mut pins = self.spec_values(setup).to_vec();
        pins.insert(3, ("gated", Some(list(self.gated(setup)))));
        let whole = self.in_spec(setup, |spec, is_whole| pin(spec).filter(|_| is_whole));
        pins.push(("# Or all of the spec at once:\n# spec_sha256", whole));
        pins.into_iter().filter_map(|(key, value)| Some(format!("{key} = {}\n", value?))).collect()
    }

    /// Each key of `[agent]` that holds one value of the spec, with that value as TOML.
    pub(super) fn spec_values(&self, setup: &Setup) -> [(&'static str, Option<String>); 5] {
        let text = |pointer| {
            self.in_spec(setup, |spec, _| {
                spec.pointer(pointer).filter(|value| !value.is_lossy())?.as_str().map(String::from)
            })
        };
        let flag = |pointer| self.in_spec(setup, |spec, _| spec.pointer(pointer)?.as_bool().map(|on| on.to_string()));
        let connectors: BTreeSet<_> = setup.connectors.iter().map(|mount| quoted(&mount.name)).collect();
        [
            ("model", text("/model/name").map(|model| quoted(&model))),
            ("instructions_sha256", text("/instructions").map(|text| format!("\"{}\"", Digest::of(text)))),
            ("connectors", setup.legible.then(|| list(connectors))),
            ("sandbox", flag("/config/sandbox/enabled")),
            ("subagents", flag("/config/dynamic_sub_agents/enabled")),
        ]
    }

    /// Shows `look` the spec, and whether none of it is withheld.
    fn in_spec(&self, setup: &Setup, look: impl FnOnce(Json<'_>, bool) -> Option<String>) -> Option<String> {
        let kind = if setup.inline { EntryKind::Session } else { EntryKind::Agent };
        let place = Setup::place_in(kind)?;
        let record = self.trail.records.iter().find(|record| record.entry == setup.entry && record.kind == kind)?;
        let doc = Doc::parse(&record.value.json).ok()?;
        look(doc.root().pointer(place)?, !record.value.withheld.iter().any(|part| part.starts_with(place)))
    }

    /// For each tool that was called and had one schema in every list, that schema's digest.
    fn schemas(&self) -> BTreeMap<String, String> {
        let (mut schemas, called) = (BTreeMap::new(), BTreeSet::from_iter(&self.trail.tools));
        for (_, doc) in self.trail.parsed_records(EntryKind::Tools) {
            let server = doc.root().text("server").unwrap_or_default();
            for listed in doc.root().list("tools") {
                let tool = ToolName::on(&server, &listed.text("name").unwrap_or_default());
                if let Some(name) = called.contains(&tool).then(|| name(&tool)).flatten() {
                    let own = listed.get("inputSchema").and_then(pin);
                    let known = schemas.entry(name).or_insert_with(|| own.clone());
                    known.take_if(|known| Some(&*known) != own.as_ref());
                }
            }
        }
        schemas.into_iter().filter_map(|(name, digest)| Some((name, digest?))).collect()
    }

    /// The tools that the spec gates under every list.
    pub(super) fn gated(&self, setup: &Setup) -> BTreeSet<String> {
        let mut gated = BTreeMap::new();
        for mount in &setup.connectors {
            let lists = self.trail.tool_lists.iter().filter(|list| list.server == mount.name);
            for (tool, hints) in lists.flat_map(|list| list.tools.iter().flatten()) {
                *gated.entry(ToolName::on(&mount.name, tool)).or_insert(true) &= mount.gates(tool, *hints);
            }
        }
        gated.iter().filter(|(_, gated)| **gated).filter_map(|(tool, _)| name(tool)).collect()
    }
}

fn pin(value: Json<'_>) -> Option<String> {
    Value::of(value).canonical_digest().map(|digest| format!("\"{digest}\""))
}
