//! The part of TrueForge's API that a witness reads under `--enforce`.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use serde_json::{Value, json};

use crate::common::http::Respond;

/// By path, the rows of each list.
#[derive(Clone, Default)]
pub struct Forge(Arc<Mutex<HashMap<String, Vec<Value>>>>);

impl Forge {
    /// From now on it shows this session alone, with these turns and their events.
    pub fn show(&self, session: &str, turns: &[(Value, Vec<Value>)]) {
        let mut lists = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let path = format!("/api/v1/sessions/{session}/turns");
        lists.insert("/api/v1/sessions".to_owned(), vec![json!({"id": session, "updated_at": jiff::Timestamp::now()})]);
        for (turn, events) in turns {
            lists.insert(format!("{path}/{}/events", turn["id"].as_str().unwrap_or_default()), events.clone());
        }
        lists.insert(path, turns.iter().map(|(turn, _)| turn.clone()).collect());
    }

    pub fn server(&self) -> impl Respond + use<> {
        let lists = self.0.clone();
        move |_: &str, target: &str, _: &[u8]| {
            let path = target.split('?').next().unwrap_or_default();
            match lists.lock().unwrap_or_else(PoisonError::into_inner).get(path) {
                Some(rows) => (200, json!({"data": rows, "pagination": {"next_page_token": null}}).to_string()),
                None => (404, "{}".to_owned()),
            }
        }
    }
}
