//! Holds the published schema and the format page to the tables that the code uses.
//! `UPDATE_SCHEMAS=1 cargo test` rewrites both.

use serde_json::{Map, Value, json};

use super::{EntryKind, events};
use crate::bundle::shape::Shape;
use crate::json::Doc;

/// Each kind of entry, and for events each type, with its skeleton.
fn skeletons() -> Vec<(EntryKind, Option<&'static str>, &'static Shape)> {
    let typeless = Doc::parse("{}").unwrap();
    let mut kinds = EntryKind::ALL;
    kinds.rotate_left(1);
    let events = events::BY_TYPE.iter().map(|(name, shape)| (EntryKind::Event, Some(*name), *shape));
    let mut all: Vec<_> = kinds.into_iter().map(|kind| (kind, None, kind.shape(typeless.root()))).collect();
    all.splice(all.len() - 1..all.len() - 1, events);
    all
}

fn notation(name: &str, shape: &Shape) -> String {
    match shape {
        Shape::Text => name.to_owned(),
        Shape::Flag => format!("{name}?"),
        Shape::Count => format!("{name}#"),
        Shape::Part(_) => format!("<{name}>"),
        Shape::List(item) => format!("{name}[{}]", notation("", item)),
        Shape::Object(slots, _) => {
            assert!(slots.is_sorted_by_key(|(name, _)| name), "the slots of {name} are out of order");
            format!(
                "{name}{{{}}}",
                slots.iter().map(|(name, shape)| notation(name, shape)).collect::<Vec<_>>().join(" ")
            )
        }
    }
}

fn schema_of(shape: &Shape) -> Value {
    match shape {
        Shape::Text => json!({"type": ["string", "null"]}),
        Shape::Flag => json!({"type": ["boolean", "null"]}),
        Shape::Count => json!({"type": ["integer", "null"], "minimum": 0}),
        Shape::Part(_) => json!({"type": "null"}),
        Shape::List(item) => json!({"type": ["array", "null"], "items": schema_of(item)}),
        Shape::Object(slots, _) => {
            let properties: Map<_, _> =
                slots.iter().map(|(name, shape)| ((*name).to_owned(), schema_of(shape))).collect();
            json!({"type": ["object", "null"], "properties": properties, "additionalProperties": false})
        }
    }
}

fn closed(properties: Value, optional: &[&str]) -> Value {
    let required: Vec<_> =
        properties.as_object().unwrap().keys().filter(|name| !optional.contains(&name.as_str())).collect();
    json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
}

fn schema() -> Value {
    let hex = |digits: u32| json!({"type": "string", "pattern": format!("^[0-9a-f]{{{digits}}}$")});
    let tuple =
        |items: Value, least: u32| json!({"type": "array", "prefixItems": items, "items": false, "minItems": least});
    let typed = |types: Value| json!({"type": "object", "properties": {"type": {"enum": types}}, "required": ["type"]});
    let body_rule = |(kind, event_type, shape): (EntryKind, Option<&str>, _)| {
        let body = match event_type {
            Some(name) => typed(json!([name])),
            None if kind == EntryKind::Event => {
                json!({"not": typed(events::BY_TYPE.iter().map(|(name, _)| *name).collect())})
            }
            None => json!(true),
        };
        json!({"if": {"properties": {"kind": {"const": kind.name()}, "body": body}}, "then": {"properties": {"body": schema_of(shape)}}})
    };
    let (text, count) = (json!({"type": "string"}), json!({"type": "integer", "minimum": 0}));
    let call =
        closed(json!({"malformed": {"const": true}, "server": text, "tool": text}), &["malformed", "server", "tool"]);
    let derived = [
        json!({"reply": {"enum": ["error", "denial", "no-connector", "sign-in"]}}),
        json!({"calls": {"type": "array", "items": call}}),
    ];
    let members = json!({
        "at": text, "body": true, "derived": {"oneOf": derived.map(|members| closed(members, &[]))}, "kind": text,
        "parts": {"type": "array", "items": tuple(json!([text, hex(64)]), 2)},
        "prev": {"oneOf": [{"type": "null"}, hex(64)]}, "seq": count,
    });
    let mut entry = closed(members, &["at", "derived"]);
    entry["allOf"] = skeletons().into_iter().map(body_rule).collect();
    let opening = json!({"oneOf": [{"type": "null"}, tuple(json!([hex(32), true, {"const": "verbatim"}]), 2)]});
    let seal = json!({"entries": count, "format": {"const": 1}, "head": hex(64), "session": {"type": ["string", "null"]}, "time": text});
    json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "One line of a Proofmark bundle, format 1",
        "oneOf": [
            closed(json!({"entry": entry, "open": {"type": "array", "items": opening}}), &[]),
            closed(json!({"seal": closed(seal, &[]), "signature": text}), &[]),
        ],
    })
}

fn hold(file: &str, wanted: impl FnOnce(&str) -> String) {
    let path = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join(file);
    let published = std::fs::read_to_string(&path).unwrap_or_default();
    let wanted = wanted(&published);
    if std::env::var_os("UPDATE_SCHEMAS").is_some() {
        std::fs::write(path, wanted).unwrap();
    } else {
        assert!(published == wanted, "{file} is out of date");
    }
}

#[test]
fn the_schema_is_that_of_the_tables() {
    hold("schemas/bundle.schema.json", |_| format!("{:#}\n", schema()));
}

#[test]
fn the_format_page_lists_every_skeleton() {
    const HEAD: &str = "| Kind or event type | Skeleton |\n|---|---|\n";
    let row = |(kind, event_type, shape): (EntryKind, Option<&str>, _)| match (kind, event_type) {
        (EntryKind::Event, None) => format!("| any other event | `{}` |\n", notation("", shape)),
        _ => format!("| `{}` | `{}` |\n", event_type.unwrap_or(kind.name()), notation("", shape)),
    };
    hold("docs/format.md", |page| {
        let (before, table) = page.split_once(HEAD).unwrap();
        let rows: String = skeletons().into_iter().map(row).collect();
        format!("{before}{HEAD}{rows}\n{}", table.split_once("\n\n").unwrap().1)
    });
}
