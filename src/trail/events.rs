//! Lowering each type of event onto steps. A `None` here means that a needed field is missing.

use std::borrow::Cow;

use super::builder::{Builder, status_in};
use super::event_ids::EventId;
use super::step::{Call, Expiry, Grant, Step, StepId, StepKind, Time, TurnId};
use super::{GapKind, RetrySign, TurnStatus};
use crate::bundle::{CallTarget, Content, Entry, Part, Reply, Unsent};
use crate::json::Json;

impl Builder<'_> {
    pub(super) fn event(&mut self, entry: &Entry<'_>) {
        let turn = self.current_turn(entry.seq);
        let (id, is_repeated) = self.identify(entry, turn).unzip();
        if is_repeated == Some(true) {
            // Taken twice, a page that overlaps its neighbour would look like a second execution.
            return self.gap(GapKind::EventRepeated, entry.seq, Some(turn));
        }
        self.trail.events += 1;
        let at = Step {
            entry: entry.seq,
            turn,
            thread: self.thread_of(entry.body),
            time: Time::at(entry.body, "created_at"),
            kind: StepKind::Other { event_type: self.nameless },
        };
        let before = self.step_count();
        if self.lower(entry, id, at).is_none() || !entry.legible {
            self.gap(GapKind::Illegible, entry.seq, Some(turn));
        }
        if self.step_count() == before {
            self.bare_step(entry, at);
        }
    }

    /// The event's id, and whether an earlier event had it.
    fn identify(&mut self, entry: &Entry<'_>, turn: TurnId) -> Option<(EventId, bool)> {
        let text = entry.body.text("id")?;
        let (own, others) = match entry.event_type() {
            "model.message" => (&mut self.trail.message_ids, &self.other_ids),
            _ => (&mut self.other_ids, &self.trail.message_ids),
        };
        let (id, is_repeated) = own.of_event(&text);
        // The upgrade to 0.185 reopens a waiting turn: its `turn.done` becomes a `turn.update` with the same id.
        let accounts = &mut self.accounts[turn.index()];
        if entry.event_type() == "turn.update" && accounts.done_event.take_if(|done| *done == id).is_some() {
            accounts.told.status = None;
            return Some((id, false));
        }
        Some((id, is_repeated || others.has_event(&text)))
    }

    fn step(&mut self, at: Step, kind: StepKind) {
        self.trail.steps.push(Step { kind, ..at });
        self.trail.turns[at.turn.index()].span.end = self.step_count();
    }

    /// A step that says only that this event happened.
    fn bare_step(&mut self, entry: &Entry<'_>, at: Step) {
        let event_type = self.trail.names.get_or_intern(entry.event_type());
        self.step(at, StepKind::Other { event_type });
    }

    fn lower(&mut self, entry: &Entry<'_>, id: Option<EventId>, at: Step) -> Option<()> {
        let body = entry.body;
        match entry.event_type() {
            "model.message" => self.message(entry, id, at)?,
            "tool.response" => {
                let call = self.name_at(body, "tool_call_id")?;
                let content = self.keep_if(self.kept_calls.contains(&call), || entry.part("/content"));
                self.trail.unsent.extend(Unsent::stated(entry).map(|why| (entry.seq, why)));
                let reply = Reply::stated(entry);
                if reply != Reply::Result {
                    self.trail.retry_signs.extend(RetrySign::of(entry.part("/content")).map(|sign| (entry.seq, sign)));
                }
                self.step(at, StepKind::Response { call, reply, content });
            }
            event_type @ ("tool.approval_required" | "tool.response_required") => {
                for waiting in body.list("tool_calls") {
                    let call = self.name_at(waiting, "id")?;
                    let message = waiting.text("source_event_id").map(|id| self.trail.message_ids.named(&id));
                    let asks_approval = event_type == "tool.approval_required";
                    self.step(
                        at,
                        if asks_approval { StepKind::Request { call, message } } else { StepKind::Question { call } },
                    );
                }
            }
            "turn.created" => self.turn_created(entry, at)?,
            "turn.done" => {
                let status = TurnStatus::named(&status_in(body)?);
                let accounts = &mut self.accounts[at.turn.index()];
                (accounts.told.status, accounts.done_event) = (Some(status), id);
            }
            "turn.update" if status_in(body).is_some_and(|status| status == "paused") => {
                self.trail.pauses.push(StepId::at(self.step_count()));
            }
            "user.tool_approval" | "user.tool_response" | "user.tool_approval_policy" => {
                self.input(body, entry.part("/content"), at)?
            }
            "mcp.initialize" => self.connections(entry, at)?,
            "" => return None,
            _ => {}
        }
        Some(())
    }

    fn message(&mut self, entry: &Entry<'_>, message: Option<EventId>, at: Step) -> Option<()> {
        let wanted = self.keep.messages || (self.keep.answers && entry.body.list("tool_calls").next().is_none());
        let content = self.keep_if(wanted, || entry.part("/content"));
        self.step(at, StepKind::Message { content });
        let cut_off = entry.body.get("finish_reason").is_some_and(|reason| reason.is("length"));
        let mut arguments = entry.parts_in_list("/tool_calls/", "/function/arguments");
        for (index, (call, target)) in CallTarget::stated(entry).enumerate() {
            let id = self.name_at(call, "id")?;
            let (server, name) = really_called(call, &target)?;
            let (tool, wanted) = self.tool(server.as_deref(), &name);
            if wanted.result {
                self.kept_calls.insert(id);
            }
            // A command is always kept, so that a finding can print the line that would pin it.
            let arguments = self.keep_if(wanted.arguments || self.trail[tool].is_exec(), || arguments(index));
            let (wrapped, malformed) = (target.inner.is_some(), target.malformed);
            self.step(at, StepKind::Call(Call { id, tool, message, arguments, wrapped, malformed, cut_off }));
        }
        Some(())
    }

    fn turn_created(&mut self, entry: &Entry<'_>, at: Step) -> Option<()> {
        self.bare_step(entry, at);
        let index = at.turn.index();
        let names_another = entry.body.text("turn_id").is_some_and(|named| named != self.trail.turn_name(at.turn));
        if names_another || self.accounts[index].has_created {
            self.gap(GapKind::TurnDisagrees("id"), entry.seq, Some(at.turn));
        }
        let told = self.account(entry.body);
        let accounts = &mut self.accounts[index];
        let status = std::mem::replace(&mut accounts.told, told).status;
        (accounts.told.status, accounts.has_created) = (status, true);
        let turn = &mut self.trail.turns[index];
        turn.created = turn.created.or(at.time);
        // One post may both decide on a call and answer it, in either order. The answer closes it.
        [false, true].into_iter().try_for_each(|answers| {
            let mut content = entry.parts_in_list("/input/", "/content");
            let is_answer = |item: Json<'_>| item.get("type").is_some_and(|kind| kind.is("user.tool_response"));
            let mut items = entry.body.list("input").enumerate().filter(|(_, item)| is_answer(*item) == answers);
            items.try_for_each(|(index, item)| self.input(item, content(index), at))
        })
    }

    /// Something that a person sent: an item of a turn's input, or from 0.185 an event of its own.
    fn input(&mut self, item: Json<'_>, content: Content<Part<'_>>, at: Step) -> Option<()> {
        let at = Step { thread: self.thread_of(item), ..at };
        let kind = match item.text("type")?.as_ref() {
            "user.message" => StepKind::UserMessage { content: self.keep_if(self.keep.messages, || content) },
            "user.tool_approval" => {
                let status =
                    item.pointer("/approval/status").filter(|status| status.is("allow") || status.is("deny"))?;
                StepKind::Decision { call: self.name_at(item, "tool_call_id")?, allow: status.is("allow") }
            }
            "user.tool_response" => {
                let call = self.name_at(item, "tool_call_id")?;
                StepKind::Answer {
                    call,
                    content: self.keep_if(self.keep.messages || self.kept_calls.contains(&call), || content),
                }
            }
            "user.tool_approval_policy" => {
                return item.list("policies").try_for_each(|policy| {
                    let (server, tool) = (self.name_at(policy, "server_name")?, self.name_at(policy, "name")?);
                    let expiry = expiry_of(policy.get("policy").or_else(|| policy.get("action"))?);
                    self.grant(at, Grant { server, tool: Some(tool), expiry, listed_only: false });
                    Some(())
                });
            }
            _ => return Some(()),
        };
        self.step(at, kind);
        Some(())
    }

    fn connections(&mut self, entry: &Entry<'_>, at: Step) -> Option<()> {
        let mut policies = entry.parts_in_list("/mcp_servers/", "/approval_policies");
        for (index, connection) in entry.body.list("mcp_servers").enumerate() {
            let server = self.name_at(connection, "name")?;
            let session = self.name_at(connection, "session_id");
            self.step(at, StepKind::Connected { server, session });
            let listed = |tool, expiry| Grant { server, tool, expiry, listed_only: true };
            match policies(index) {
                Content::Present(part) => part.with_value(|policies| {
                    for (tool, terms) in policies.members() {
                        let tool = self.trail.names.get_or_intern(tool);
                        self.grant(at, listed(Some(tool), expiry_of(terms)));
                    }
                })?,
                Content::Withheld => self.grant(at, listed(None, Expiry::Unknown)),
                Content::Absent => {}
            }
        }
        Some(())
    }

    fn grant(&mut self, at: Step, grant: Grant) {
        self.step(at, StepKind::Grant(self.trail.grants.len().try_into().unwrap_or(u32::MAX)));
        self.trail.grants.push(grant);
    }
}

/// The connector and the tool that a call goes to. `function.name` is only what the model saw, which
/// TrueForge may have rewritten.
pub fn really_called<'a>(call: Json<'a>, target: &CallTarget<'a>) -> Option<(Option<Cow<'a, str>>, Cow<'a, str>)> {
    if let Some((server, tool)) = &target.inner {
        return Some((Some(server.clone()), tool.clone()));
    }
    let info = call.get("tool_info")?;
    let server = if info.get("type")?.is("truefoundry-system") { None } else { Some(info.text("server_name")?) };
    Some((server, info.text("name")?))
}

fn expiry_of(terms: Json<'_>) -> Expiry {
    match terms.get("expire_at").filter(|time| !time.is_null()) {
        _ if !terms.get("type").is_some_and(|kind| kind.is("allow_session")) => Expiry::Unknown,
        Some(_) => Time::at(terms, "expire_at").map_or(Expiry::Unknown, Expiry::At),
        None => Expiry::Never,
    }
}
