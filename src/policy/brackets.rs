//! A table that is written as a list of tables, or the reverse.
//!
//! Serde reads a list as a table's values in order. It then blames the first key for the mistake, and takes an empty
//! list for an empty table. So the file is held against the policy's own schema, which knows what each key holds.

use serde_json::Value;
use toml::de::{DeTable, DeValue};

/// What a key should hold.
#[derive(Clone, Copy)]
pub(super) enum TableCount {
    OneTable,
    SeveralTables,
}

/// A key that holds one where it should hold the other.
pub(super) struct WrongBrackets {
    /// Such as `when.agent`.
    pub path: String,
    /// Where the key is in the text.
    pub offset: usize,
    pub should_hold: TableCount,
}

/// Whether a table's place may be taken by a list that Serde would accept. This needs no schema, which is slow to make.
pub(super) fn has_plain_list(table: &DeTable<'_>) -> bool {
    table.iter().any(|(key, value)| match value.get_ref() {
        DeValue::Array(sections) if key.get_ref() == "when" => {
            sections.iter().filter_map(|section| section.get_ref().as_table()).any(has_plain_list)
        }
        DeValue::Array(items) => {
            key.get_ref() != "agents" && items.first().is_none_or(|item| !item.get_ref().is_table())
        }
        _ => false,
    })
}

/// The policy's JSON Schema.
pub(super) struct Shapes(pub Value);

impl Shapes {
    /// The first in the text.
    pub fn wrong_in(&self, file: &DeTable<'_>) -> Option<WrongBrackets> {
        self.in_table(file, &self.0, "")
    }

    /// Whether `[[path]]` is the way to write it.
    pub fn takes_several(&self, path: &str) -> bool {
        let step = |schema, key: &str| {
            let table = self.as_type(schema, "object").or_else(|| self.tables_in(schema))?;
            table.get("properties")?.get(key.trim())
        };
        path.split('.').try_fold(&self.0, step).and_then(|schema| self.tables_in(schema)).is_some()
    }

    fn in_table(&self, table: &DeTable<'_>, schema: &Value, parent: &str) -> Option<WrongBrackets> {
        let wrong = table.iter().filter_map(|(key, value)| {
            let name: &str = key.get_ref();
            let path = if parent.is_empty() { name.to_owned() } else { format!("{parent}.{name}") };
            self.in_value(value.get_ref(), schema.get("properties")?.get(name)?, &path, key.span().start)
        });
        wrong.min_by_key(|wrong| wrong.offset)
    }

    fn in_value(&self, value: &DeValue<'_>, schema: &Value, path: &str, offset: usize) -> Option<WrongBrackets> {
        let wrong = |should_hold| WrongBrackets { path: path.to_owned(), offset, should_hold };
        let as_table = self.as_type(schema, "object");
        match value {
            DeValue::Table(table) => match as_table {
                Some(schema) => self.in_table(table, schema, path),
                None => self.tables_in(schema).map(|_| wrong(TableCount::SeveralTables)),
            },
            DeValue::Array(items) if self.as_type(schema, "array").is_some() => {
                let schema = self.tables_in(schema)?;
                items.iter().find_map(|item| self.in_table(item.get_ref().as_table()?, schema, path))
            }
            DeValue::Array(_) => as_table.map(|_| wrong(TableCount::OneTable)),
            _ => None,
        }
    }

    /// The schema of each item, if `schema` allows a list of tables.
    fn tables_in<'s>(&'s self, schema: &'s Value) -> Option<&'s Value> {
        self.as_type(self.as_type(schema, "array")?.get("items")?, "object")
    }

    /// The alternative in `schema` that has this JSON type.
    fn as_type<'s>(&'s self, schema: &'s Value, wanted: &str) -> Option<&'s Value> {
        if let Some(target) = schema["$ref"].as_str() {
            return self.as_type(self.0.pointer(target.strip_prefix('#')?)?, wanted);
        }
        let types = &schema["type"];
        if types == wanted || types.as_array().is_some_and(|types| types.iter().any(|own| own == wanted)) {
            return Some(schema);
        }
        schema["anyOf"].as_array()?.iter().find_map(|alternative| self.as_type(alternative, wanted))
    }
}
