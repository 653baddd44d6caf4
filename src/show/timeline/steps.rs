//! Putting each step of a trail into words.

use foldhash::HashMap;

use super::asides::Asides;
use super::content;
use super::row::{Row, RowKind, RowText, WriteTag};
use crate::bundle::{Content, Reply};
use crate::phrases::{capitalized, duration};
use crate::show::words;
use crate::trail::{Attempt, Exit, Expiry, Fate, Grant, Name, Step, StepId, StepKind, Trail};
use crate::verify::{Approval, Write, WriteFate};

pub(super) struct StepRows<'t> {
    trail: &'t Trail,
    asides: &'t Asides,
    /// For each tool that was called.
    writes: Vec<Option<WriteTag>>,
    /// For each step, the attempt that it belongs to. Of several, one that may have run.
    attempts: Vec<Option<&'t Attempt>>,
}

impl<'t> StepRows<'t> {
    /// `writes` says which tools write: the verdict may rest on the server's word for that, not on the bundle's.
    pub fn new(trail: &'t Trail, asides: &'t Asides, writes: &[Write]) -> Self {
        let tag = |write: &Write| if write.declared { WriteTag::Declared } else { WriteTag::Undeclared };
        let tags: HashMap<_, _> = writes.iter().map(|write| (write.tool.as_str(), tag(write))).collect();
        let mut attempts = vec![None::<&Attempt>; trail.steps.len()];
        for attempt in &trail.attempts {
            for step in [Some(attempt.call), attempt.request, attempt.decision, attempt.response].into_iter().flatten()
            {
                let known = &mut attempts[step.index()];
                if known.is_none_or(|known| known.response.is_none() && attempt.fate.may_have_run()) {
                    *known = Some(attempt);
                }
            }
        }
        let writes = trail.tools.iter().map(|tool| tags.get(tool.to_string().as_str()).copied()).collect();
        Self { trail, asides, writes, attempts }
    }

    pub fn row(&self, id: StepId) -> Row<'t> {
        let (trail, step, attempt) = (self.trail, &self.trail[id], self.attempts[id.index()]);
        let row = Row {
            turn: Some(step.turn),
            time: step.time,
            thread: trail.name(step.thread),
            tool: attempt.map(|attempt| &trail[attempt.tool]),
            write: attempt.and_then(|attempt| self.writes[attempt.tool.index()]),
            ..Row::new(step.entry, RowKind::Routine, "Event")
        };
        let said = |content| trail.stored(content).and_then(|text| Some(content::message(trail, &text)));
        let unpaired = |row: Row<'t>, call: Name| match attempt {
            Some(_) => row,
            None => row.noting(format!("for {}, which is not a call that was waiting for it", trail.name(call))),
        };
        match step.kind {
            StepKind::UserMessage { content } => row.called(RowKind::User, "User").saying(said(content)),
            StepKind::Message { content } => {
                let row = row.saying(said(content));
                let kind = if row.text == Content::Absent { RowKind::Routine } else { RowKind::Agent };
                row.called(kind, "Agent")
            }
            StepKind::Call(call) => {
                let label = if row.is_sandbox() { "Sandbox command" } else { "Call" };
                let row =
                    Row { note: attempt.and_then(unanswered).map(Into::into), ..row.called(RowKind::Call, label) };
                row.saying(
                    attempt.map_or(Content::Absent, |attempt| content::arguments(trail, attempt, call.malformed)),
                )
            }
            StepKind::Request { call, .. } => unpaired(row.called(RowKind::Request, "Approval asked"), call),
            StepKind::Question { .. } => row.called(RowKind::Notice, "Waiting").noting("for an answer from the user"),
            StepKind::Decision { call, allow } => unpaired(self.decision(row, step, attempt, call, allow), call),
            StepKind::Answer { call, content } => {
                let row = row.called(RowKind::Reply, "User’s answer").saying(said(content));
                let replaces_tool = row.tool.is_some_and(|tool| tool.server.is_some());
                unpaired(
                    if replaces_tool { row.noting("given in place of the tool, which was not called") } else { row },
                    call,
                )
            }
            StepKind::Response { call, reply, content } => {
                let exit = attempt.filter(|_| row.is_sandbox()).and_then(|attempt| trail.exit(attempt).present());
                let row = match exit {
                    Some(Exit { code, output }) => row
                        .called(RowKind::Reply, "Sandbox result")
                        .noting(format!("exit code {code}"))
                        .saying(Content::Present(trail.store(output.trim_end()))),
                    None => response(row, attempt, reply, trail.stored(content)),
                };
                unpaired(row, call)
            }
            StepKind::Grant(index) => self.grant(row, trail.grants[index as usize]),
            StepKind::Connected { server, .. } => row.called(RowKind::Routine, "Connected").noting(trail.name(server)),
            StepKind::Other { event_type } => self.other(row, trail.name(event_type)),
        }
    }

    fn decision(&self, row: Row<'t>, step: &Step, attempt: Option<&Attempt>, call: Name, allow: bool) -> Row<'t> {
        let key = (row.entry, row.thread.to_owned(), self.trail.name(call).to_owned());
        let reason = self.asides.reasons.get(&key).cloned().unwrap_or(Content::Absent);
        let asked = attempt.and_then(|attempt| self.trail[attempt.request?].time);
        let delay = step.time.zip(asked).map(|(decided, asked)| duration(decided.millis() - asked.millis()));
        let (kind, approval) =
            if allow { (RowKind::Allow, Approval::Approved) } else { (RowKind::Deny, Approval::Denied) };
        let row = row.called(kind, capitalized(approval.words()));
        Row { note: delay.map(|delay| format!("after {delay}").into()), ..row.saying(reason) }
    }

    fn grant(&self, row: Row<'t>, grant: Grant) -> Row<'t> {
        let tool = grant.tool.map_or("(tools withheld)", |tool| self.trail.name(tool));
        let until = match grant.expiry {
            Expiry::Never => "for the rest of the session".to_owned(),
            Expiry::At(end) => format!("until {}", words::moment(end)),
            Expiry::Unknown => "on unknown terms".to_owned(),
        };
        let how = if grant.listed_only { "listed as in force" } else { "granted" };
        let note = format!("{how} for {}/{tool}, {until}", self.trail.name(grant.server));
        row.called(RowKind::Allow, "Standing approval").noting(note)
    }

    fn other(&self, row: Row<'t>, event_type: &'t str) -> Row<'t> {
        let (status, why) = match self.asides.states.get(&row.entry) {
            Some((status, why)) => (status.as_str(), why.clone()),
            None => ("", Content::Absent),
        };
        let (kind, label) = match (event_type, status) {
            ("turn.created", _) => (RowKind::Routine, "Turn began"),
            ("turn.done", "done") => (RowKind::Routine, "Turn ended"),
            ("turn.done", "cancelled") => (RowKind::Notice, "Turn cancelled"),
            ("turn.done", "error") => (RowKind::Notice, "Turn failed"),
            ("turn.update", "paused") => (RowKind::Routine, "Turn paused"),
            ("turn.update", "running") => (RowKind::Routine, "Turn resumed"),
            ("thread.created", _) => (RowKind::Notice, "Subagent started"),
            ("thread.done", "error") => (RowKind::Notice, "Subagent failed"),
            ("thread.done", _) => (RowKind::Notice, "Subagent ended"),
            ("sandbox.created", _) => (RowKind::Routine, "Sandbox created"),
            _ => return row.called(RowKind::Notice, "Other event").noting(event_type),
        };
        row.called(kind, label).saying(why)
    }
}

/// What became of a call that no reply tells of.
fn unanswered(attempt: &Attempt) -> Option<String> {
    let fate = WriteFate::of(attempt).words();
    match attempt.fate {
        Fate::Unknown if attempt.response.is_none() => Some(format!("{fate}: no reply was recorded")),
        Fate::Pending => Some(format!("{}, and {fate}", Approval::of(attempt).words())),
        Fate::NotRun => Some(fate.to_owned()),
        Fate::Ran | Fate::NeverArrived if attempt.response.is_none() => Some(format!("{fate}, by the witness's log")),
        _ => None,
    }
}

fn response<'t>(row: Row<'t>, attempt: Option<&Attempt>, reply: Reply, content: RowText) -> Row<'t> {
    let row = row.called(RowKind::Reply, "Result");
    if let Some(attempt) = attempt {
        let told = |row: Row<'t>| row.called(RowKind::Reply, capitalized(WriteFate::of(attempt).words()));
        let errored = "and returned an error, which is no proof that nothing changed";
        match attempt.fate {
            // The reply is TrueForge's own wording of the decision, which has its row.
            Fate::Denied => return told(row).noting(format!("it was {}", Approval::Denied.words())),
            Fate::Rejected => return told(row).noting("TrueForge could not send it").saying(content),
            Fate::NeverArrived => return told(row).noting("it did not get past the witness").saying(content),
            Fate::Unknown => return told(row).saying(content),
            _ if row.write.is_some() && reply == Reply::Result => return told(row).saying(content),
            _ if row.write.is_some() => return told(row).noting(errored).saying(content),
            _ => {}
        }
    }
    let label = match reply {
        // A subagent's answer is in its own thread, and its call gets an empty reply.
        Reply::Result
            if content == Content::Present("".into())
                && row.tool.is_some_and(|tool| tool.is_system("create_sub_agent")) =>
        {
            return row.called(RowKind::Routine, "Result");
        }
        Reply::Result if row.is_sandbox() => "Sandbox result",
        Reply::Result => "Result",
        Reply::Error | Reply::Denial if row.is_sandbox() => "Sandbox error",
        Reply::Error | Reply::Denial => "Error",
    };
    row.called(RowKind::Reply, label).saying(content)
}
