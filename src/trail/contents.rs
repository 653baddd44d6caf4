//! What a call was given and gave back, as the tool and the sandbox meant it.

use super::{Attempt, Fate, Kept, Record, SentCall, StepId, StepKind, Stored, ToolName, Trail};
use crate::bundle::{Content, EntryKind, Reply};
use crate::json::{self, Digest, Doc, Json, Kind};

/// What the sandbox was asked to run.
#[derive(Debug, Clone)]
pub struct Exec {
    pub command: String,
    pub sets_environment: bool,
    pub sets_folder: bool,
}

/// How a command ended. `success` is left out: it is true for exit 127 too.
#[derive(Debug, Clone)]
pub struct Exit {
    pub code: i64,
    /// Standard output, then standard error.
    pub output: String,
}

impl Exit {
    /// The digest in its output, if there is one and no other.
    pub fn digest(&self) -> Option<Digest> {
        let mut digests = self.output.split(|char: char| !char.is_ascii_alphanumeric()).filter_map(Digest::parse);
        digests.next().filter(|first| digests.all(|other| other == *first))
    }
}

impl Trail {
    /// Whether this is the notice that TrueForge stores in place of a long result.
    pub fn is_preview(result: &str) -> bool {
        ["Content too large. ", "Content too big. "].iter().any(|start| result.starts_with(start))
    }

    /// Whether the tool ran and gave no error, or a question got its answer. It says nothing of a command's exit.
    pub fn has_result(&self, attempt: &Attempt) -> bool {
        match attempt.response.map(|response| self[response].kind) {
            Some(StepKind::Response { reply, .. }) => attempt.fate == Fate::Ran && reply == Reply::Result,
            Some(StepKind::Answer { .. }) => self[attempt.tool].is_system(ToolName::QUESTION),
            _ => false,
        }
    }

    /// That result. One of which only a preview was stored counts as withheld.
    pub fn whole_result(&self, attempt: &Attempt) -> Content<&str> {
        match self.content(self.result_of(attempt)) {
            Content::Present(text) if Self::is_preview(text) => Content::Withheld,
            content => content,
        }
    }

    fn result_of(&self, attempt: &Attempt) -> Kept {
        match attempt.response.filter(|_| self.has_result(attempt)).map(|response| self[response].kind) {
            Some(StepKind::Response { content, .. } | StepKind::Answer { content, .. }) => content,
            _ => Kept::ABSENT,
        }
    }

    /// As [`Trail::arguments`], and also if they went to the store.
    pub fn stored_arguments(&self, attempt: &Attempt) -> Content<Stored> {
        match self[attempt.call].kind {
            StepKind::Call(call) => self.stored(call.arguments),
            _ => Content::Absent,
        }
    }

    /// Looks at the arguments that the tool itself was given. Absent if they are not JSON.
    pub fn with_input<T>(&self, attempt: &Attempt, look: impl FnOnce(Json<'_>) -> T) -> Content<T> {
        let wrapped = matches!(self[attempt.call].kind, StepKind::Call(call) if call.wrapped);
        self.stored_arguments(attempt).and_then(|text| {
            let whole = Doc::parse(if text.is_empty() { "{}".into() } else { text.load() }).ok()?;
            match if wrapped { whole.root().get("input") } else { Some(whole.root()) } {
                Some(input) => Some(look(input)),
                None => Doc::parse("{}").ok().map(|nothing| look(nothing.root())),
            }
        })
    }

    /// What TrueForge sends for this attempt, looking through `call_tool`. Absent if the arguments are not JSON.
    pub fn sent(&self, attempt: &Attempt) -> Content<SentCall> {
        let wrapped = matches!(self[attempt.call].kind, StepKind::Call(call) if call.wrapped);
        let text = self.with_input(attempt, |input| match input.kind() {
            // `call_tool` validates its input into a fresh object, which loses this key.
            Kind::Object if wrapped => {
                json::restringified_object(input.pairs().filter(|(key, _)| !key.is("__proto__")))
            }
            _ => json::restringified(input),
        });
        text.and_then(|text| SentCall::on_the_wire(self[attempt.tool].clone(), text))
    }

    /// The arguments of a call to `exec`.
    pub fn exec(&self, attempt: &Attempt) -> Content<Exec> {
        let read = |input: Json<'_>| {
            let sets = |key| input.get(key).is_some_and(|value| !matches!(value.raw(), "null" | "{}" | r#""""#));
            Some(Exec {
                command: input.text("command")?.into(),
                sets_environment: sets("env"),
                sets_folder: sets("cwd"),
            })
        };
        self.with_input(attempt, read).and_then(|exec| exec)
    }

    /// How a call to `exec` ended. Absent if the command did not start.
    pub fn exit(&self, attempt: &Attempt) -> Content<Exit> {
        let read = |text: &str| {
            let doc = Doc::parse(text).ok()?;
            let response = doc.root().get("response")?;
            Some(Exit { code: response.get("exitCode")?.raw().parse().ok()?, output: response.text("result")?.into() })
        };
        match self.stored(self.result_of(attempt)) {
            // A preview, or a form that this version does not know, shows neither success nor failure.
            Content::Present(text) => read(&text.load()).map_or(Content::Withheld, Content::Present),
            Content::Absent if attempt.fate != Fate::Unknown => Content::Absent,
            _ => Content::Withheld,
        }
    }

    /// The first step of each event, with the event's type.
    pub fn event_types(&self) -> impl Iterator<Item = (StepId, &str)> {
        let starts_event = |index: &usize| *index == 0 || self.steps[index - 1].entry != self.steps[*index].entry;
        (0..self.steps.len()).filter(starts_event).map(|index| {
            let event_type = match self.steps[index].kind {
                StepKind::Other { event_type } => self.name(event_type),
                StepKind::Message { .. } | StepKind::Call(_) => "model.message",
                StepKind::Response { .. } => "tool.response",
                StepKind::Request { .. } => "tool.approval_required",
                StepKind::Question { .. } => "tool.response_required",
                StepKind::UserMessage { .. } => "user.message",
                StepKind::Decision { .. } => "user.tool_approval",
                StepKind::Answer { .. } => "user.tool_response",
                StepKind::Grant(_) => "user.tool_approval_policy",
                StepKind::Connected { .. } => "mcp.initialize",
            };
            (StepId::at(index), event_type)
        })
    }

    /// The entries of one kind, each with its value.
    pub fn parsed_records(&self, kind: EntryKind) -> impl Iterator<Item = (&Record, Doc<'_>)> {
        let records = self.records.iter().filter(move |record| record.kind == kind);
        records.filter_map(|record| Some((record, Doc::parse(&record.value.json).ok()?)))
    }

    /// Whether the step is not a subagent's.
    pub fn is_on_main(&self, step: StepId) -> bool {
        matches!(self.name(self[step].thread), super::MAIN_THREAD | "")
    }
}
