//! Each time that a named value occurs in a trail.

use std::borrow::Cow;

use crate::bundle::Content;
use crate::checks::case::Case;
use crate::checks::uploads::Uploads;
use crate::json::{Doc, Json};
use crate::policy::{Source, Value};
use crate::trail::{Attempt, StepId, StepKind, Trail};

#[derive(Clone, Copy)]
pub struct Occurrence<'t> {
    pub step: StepId,
    pub holder: Holder<'t>,
}

#[derive(Clone, Copy)]
pub enum Holder<'t> {
    Call(&'t Attempt),
    Message(Content<&'t str>),
    File(Content<&'t str>),
}

/// In entry order for messages and files, and call order for calls.
pub fn of<'t>(case: &'t Case<'_>, uploads: &'t Uploads, source: &Source, every_call: bool) -> Vec<Occurrence<'t>> {
    let trail = case.trail;
    let calls = case.attempts_at(source.tools());
    match source {
        Source::Result { .. } => (calls.filter(|attempt| trail.has_result(attempt)))
            .filter_map(|attempt| Some(Occurrence { step: attempt.response?, holder: Holder::Call(attempt) }))
            .collect(),
        Source::Argument { .. } => (calls
            .filter(|attempt| every_call || attempt.fate.may_have_run() || trail.has_result(attempt)))
        .map(|attempt| Occurrence { step: attempt.call, holder: Holder::Call(attempt) })
        .collect(),
        Source::Answer { .. } => {
            let has_calls = |step: StepId| {
                trail.steps.get(step.index() + 1).is_some_and(|next| matches!(next.kind, StepKind::Call(_)))
            };
            let answers = messages(trail).filter(|(step, _)| !has_calls(*step));
            answers.map(|(step, content)| Occurrence { step, holder: Holder::Message(content) }).collect()
        }
        Source::File { name, .. } => {
            let named = uploads.files.iter().filter(|file| file.name == *name);
            let files = named.map(|file| (file.entry, file.text.as_deref().map_or(Content::Absent, Content::Present)));
            let mut files: Vec<_> =
                files.chain(uploads.withheld.iter().map(|entry| (*entry, Content::Withheld))).collect();
            files.sort_by_key(|(entry, _)| *entry);
            let place = |(entry, text)| {
                let index = trail.steps.partition_point(|step| step.entry < entry);
                (index < trail.steps.len())
                    .then_some(Occurrence { step: StepId::at(index), holder: Holder::File(text) })
            };
            files.into_iter().filter_map(place).collect()
        }
        Source::Probe { .. } | Source::Local { .. } => Vec::new(),
    }
}

impl Holder<'_> {
    pub fn values(self, trail: &Trail, source: &Source) -> Content<Vec<Option<Value>>> {
        match (self, source) {
            (Self::Call(attempt), _) => source.values_of(trail, attempt),
            (Self::Message(content), Source::Answer { at }) => {
                content.and_then(|content| Some(at.values_in(&said(content))))
            }
            (Self::File(text), Source::File { at, .. }) => text.and_then(|text| Some(at.values_in(text))),
            _ => Content::Absent,
        }
    }
}

/// The content of each message that the model sent to the person.
pub fn messages(trail: &Trail) -> impl Iterator<Item = (StepId, Content<&str>)> {
    trail.steps.iter().enumerate().filter_map(|(index, step)| match step.kind {
        StepKind::Message { content } if trail.is_on_main(StepId::at(index)) => {
            Some((StepId::at(index), trail.content(content))).filter(|(_, content)| *content != Content::Absent)
        }
        _ => None,
    })
}

/// A message's text. Some models send it as a list of parts.
pub fn said(content: &str) -> Cow<'_, str> {
    let text = |part: Json<'_>| {
        let kind = part.text("type").filter(|kind| matches!(&**kind, "text" | "refusal"))?;
        part.text(&kind).map(Cow::into_owned)
    };
    let parts = content.starts_with("[{").then(|| Doc::parse(content).ok()).flatten();
    parts
        .and_then(|parts| parts.root().items().map(text).collect::<Option<String>>())
        .map_or(content.into(), Cow::Owned)
}
