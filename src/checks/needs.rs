//! Which parts of a bundle a policy's rules read, so that the rest can be withheld.

use foldhash::HashSet;

use super::leaks::{call_of, scope_of};
use super::uploads;
use super::watch::Watch;
use crate::bundle::{Class, Entry, EntryKind, Target};
use crate::policy::{Policy, Scope, Source};
use crate::trail::{Keep, ToolName, really_called};

pub struct Needs<'p> {
    policy: &'p Policy,
    watch: Watch<'p>,
    keep: Keep<'p>,
    /// The ids of the calls whose results are read.
    answered: HashSet<String>,
    /// Of those, the questions: any other call that the client answers has no result.
    asked: HashSet<String>,
}

impl<'p> Needs<'p> {
    pub fn new(policy: &'p Policy) -> Self {
        let watch = Watch::new(policy);
        Self { policy, keep: watch.keep(), watch, answered: HashSet::default(), asked: HashSet::default() }
    }

    /// The pointers of the parts that are read. It must be shown every entry, in order.
    pub fn parts<'e>(&mut self, entry: &Entry<'e>) -> Vec<&'e str> {
        let arguments = self.calls(entry);
        let has_calls = !arguments.is_empty();
        let is_in = |ids: &HashSet<String>, owner: &str| {
            let id = entry.body.pointer(owner).and_then(|owner| owner.text("tool_call_id"));
            id.is_some_and(|id| ids.contains(&*id))
        };
        let mut needed = Vec::new();
        entry.each_part(|pointer, class, _| {
            let scope = scope_of(entry, class);
            let is_read = match scope {
                Scope::Arguments => call_of(pointer).and_then(|call| arguments.get(call as usize)) == Some(&true),
                Scope::Results => is_in(&self.answered, ""),
                _ if self.policy.leaks.iter().any(|rule| rule.scopes.contains(&scope)) => true,
                Scope::Model => pointer == "/content" && (self.keep.messages || (self.keep.answers && !has_calls)),
                Scope::User => {
                    (self.watch.wants_uploads() && uploads::may_hold_files(entry, pointer))
                        || pointer.strip_suffix("/content").is_some_and(|item| is_in(&self.asked, item))
                }
                Scope::Other => pointer.ends_with("/approval_policies"),
                Scope::Setup => self.is_setup_read(entry, pointer, class),
            };
            needed.extend(is_read.then_some(pointer));
        });
        needed
    }

    /// Notes whose results will be read, and says for each call whether its arguments are.
    fn calls(&mut self, entry: &Entry<'_>) -> Vec<bool> {
        let calls = Target::stated(entry).map(|(call, target)| {
            let (server, name) = really_called(call, &target)?;
            let (tool, id) = (ToolName { server: server.map(Box::from), name: name.into() }, call.text("id")?);
            let is_searched =
                |scope| self.policy.leaks.iter().any(|rule| rule.scopes.contains(&scope) && rule.covers(&tool));
            let wanted = self.keep.of(&tool);
            if wanted.result && tool.is_system(ToolName::QUESTION) {
                self.asked.insert(id.to_string());
            }
            if wanted.result || is_searched(Scope::Results) {
                self.answered.insert(id.into_owned());
            }
            Some(wanted.arguments || is_searched(Scope::Arguments))
        });
        calls.map(|wanted| wanted == Some(true)).collect()
    }

    fn is_setup_read(&self, entry: &Entry<'_>, pointer: &str, class: Class) -> bool {
        let agent = &self.policy.agent;
        let is_pinned = |inside: &str| {
            let holder = inside.strip_suffix("/*");
            agent.pins().iter().any(|(pin, _)| is_within(inside, pin) || is_within(pin, holder.unwrap_or(inside)))
        };
        let needs_signatures = self.policy.approvers.keys().is_some();
        match entry.kind {
            Some(EntryKind::Session) => pointer.strip_prefix("/agent/spec").is_some_and(is_pinned),
            Some(EntryKind::Agent) => pointer.strip_prefix("/manifest").is_some_and(is_pinned),
            Some(EntryKind::Tools) => {
                let tool = pointer.strip_suffix("/*").and_then(|tool| entry.body.pointer(tool)?.text("name"));
                let tool = entry.body.text("server").zip(tool).map(|(server, name)| ToolName::on(&server, &name));
                class == Class::Tools
                    && tool.is_some_and(|tool| agent.schemas.iter().any(|(pattern, _)| pattern.matches(&tool)))
            }
            // An approver signs the digest of every probe.
            Some(EntryKind::Probe) if needs_signatures && pointer == "/sha256" => true,
            Some(EntryKind::Probe) => self.policy.sources().any(|source| {
                matches!(source, Source::Probe { name, at } if entry.body.text("name").is_some_and(|own| own == *name)
                    && pointer == if at.is_some() { "/content" } else { "/sha256" })
            }),
            kind => needs_signatures && kind == Some(EntryKind::Approval),
        }
    }
}

fn is_within(pointer: &str, outer: &str) -> bool {
    pointer.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}
