//! Which parts of a bundle a policy's rules read, so that the rest can be withheld.
//!
//! A `[[leaks]]` rule needs nothing: it is there to keep text out of sight, and the text that it
//! would search is the very text that must not be published.

use std::collections::BTreeSet;
use std::io::Read;

use foldhash::HashSet;

use super::approvals::is_approved;
use super::catalog::Catalog;
use super::leaks::{call_of, scope_of};
use super::uploads;
use super::watch::Watch;
use crate::bundle::{self, Class, Entry, EntryKind, ReadError, WitnessKind};
use crate::policy::{LeakScope, Policy, Source, State};
use crate::trail::{Attempt, Builder, Fate, Keep, StepId, StepKind, ToolName, Trail};

/// The parts of one bundle that a policy reads. Call ids repeat, so each is known by its entry.
#[derive(Default)]
pub struct Needs {
    /// Each policy that was in force, less its `[approvers]`, whose needs depend on what was signed.
    policies: Vec<Policy>,
    /// Calls, by their entry and their place in it.
    arguments: HashSet<(u32, u32)>,
    /// Entries of `tool.response`.
    results: HashSet<u32>,
    /// A person's answers to questions, by their entry and the call's id.
    answers: HashSet<(u32, String)>,
    /// Entries of `model.message`.
    messages: HashSet<u32>,
    /// Entries of signed decisions.
    signatures: BTreeSet<u32>,
    /// The probes whose digests those sign.
    signed_probes: HashSet<String>,
    uploads: bool,
    /// The tools whose arguments are needed.
    pub arguments_of: BTreeSet<String>,
    /// The tools whose results are needed.
    pub results_of: BTreeSet<String>,
}

/// What an `approval` entry says that it signs.
struct SignedSubject {
    entry: u32,
    call: String,
    probes: Vec<String>,
    /// It came as a file, and so may bear on any earlier decision.
    delivered: bool,
}

impl SignedSubject {
    fn of(entry: &Entry<'_>) -> Option<Self> {
        entry.part("/statement").present()?.with_value(|statement| Self {
            entry: entry.seq,
            delivered: entry.parts().any(|(pointer, _)| pointer == "/*"),
            call: statement.text("call").unwrap_or_default().into(),
            probes: statement
                .get("state")
                .iter()
                .flat_map(|state| state.members())
                .map(|(name, _)| name.into())
                .collect(),
        })
    }
}

impl Needs {
    /// Reads the whole bundle, since what a call needs depends on what became of it.
    pub fn of(policy: &Policy, bundle: impl Read + Send) -> Result<Self, ReadError> {
        let (mut builder, mut signatures) = (Builder::new(Keep::default()), Vec::new());
        let mut witnessed = BTreeSet::new();
        bundle::read(bundle, |entry| {
            if entry.kind == Some(EntryKind::Witness(WitnessKind::Call)) && policy.witness.is_some() {
                let tool = entry.body.text("server").zip(entry.body.text("tool"));
                witnessed.extend(tool.map(|(server, name)| ToolName::on(&server, &name).to_string()));
            }
            if entry.kind == Some(EntryKind::Approval) {
                signatures.extend(SignedSubject::of(entry));
            }
            builder.push(entry)
        })?;
        let trail = builder.finish();

        // A session's readings of a shared state count for the set, whether or not the rule applies to it.
        let shared: Vec<_> = policy.every_state().filter(|state| state.shared).cloned().collect();
        let eras = super::in_scope::eras(&trail, policy);
        let mut needs = Self { arguments_of: witnessed.clone(), results_of: witnessed, ..Self::default() };
        for in_force in eras.iter().map(|era| &*era.policy).chain(eras.is_empty().then_some(policy)) {
            needs.add_policy(in_force, &shared, &trail, &signatures);
        }
        Ok(needs)
    }

    fn add_policy(&mut self, policy: &Policy, shared: &[State], trail: &Trail, signatures: &[SignedSubject]) {
        let mut others = policy.clone();
        others.approvers = Default::default();
        others.state.extend_from_slice(shared);
        let watch = Watch::new(&others);
        let (keep, catalog, mut calls) = (watch.keep(), Catalog::new(trail, policy), HashSet::default());
        self.uploads |= watch.wants_uploads();
        for attempt in &trail.attempts {
            let tool = &trail[attempt.tool];
            let wanted = keep.of(tool);
            let is_signed = policy.approvers.requires(tool) && self.add_signatures(trail, attempt, signatures);
            if wanted.arguments || is_signed {
                calls.insert(attempt.call);
                self.arguments_of.insert(tool.to_string());
            }
            // Only its text shows that an approved write's error is not one that TrueForge retries.
            let is_failed_write = is_approved(attempt, policy)
                && attempt.fate == Fate::Ran
                && !trail.has_result(attempt)
                && !catalog.is_plain_read(attempt);
            if wanted.needs_result_of(attempt) || is_failed_write {
                self.add_result(trail, attempt);
            }
        }
        self.add_steps(trail, &keep, &calls);
        self.policies.push(others.clone());
    }

    /// Whether the decision on this call is signed. Every signature from its own up to the decision
    /// is needed, since one that is withheld could be the approver's last word.
    fn add_signatures(&mut self, trail: &Trail, attempt: &Attempt, signatures: &[SignedSubject]) -> bool {
        let (StepKind::Call(call), Some(decision)) = (trail[attempt.call].kind, attempt.decision) else { return false };
        let place = |step: StepId| signatures.partition_point(|signature| signature.entry < trail[step].entry);
        let waiting = signatures.get(place(attempt.call)..place(decision)).unwrap_or_default();
        let is_own = |signature: &SignedSubject| signature.call == trail.name(call.id);
        let delivered = || signatures[place(attempt.call)..].iter().filter(|signature| signature.delivered);
        let first = if delivered().any(is_own) { Some(0) } else { waiting.iter().position(is_own) };
        let Some(first) = first else { return false };
        for signature in waiting[first..].iter().chain(delivered()) {
            if self.signatures.insert(signature.entry) {
                self.signed_probes.extend(signature.probes.iter().cloned());
            }
        }
        true
    }

    fn add_result(&mut self, trail: &Trail, attempt: &Attempt) {
        let (Some(response), tool) = (attempt.response.map(|step| &trail[step]), &trail[attempt.tool]) else { return };
        match response.kind {
            StepKind::Response { .. } => self.results.insert(response.entry),
            // Any other call that the client answers has no result.
            StepKind::Answer { call, .. } if tool.is_system(ToolName::QUESTION) => {
                self.answers.insert((response.entry, trail.name(call).to_owned()))
            }
            _ => return,
        };
        self.results_of.insert(tool.to_string());
    }

    /// Finds where each of `calls` stands, and the messages that a person was sent.
    fn add_steps(&mut self, trail: &Trail, keep: &Keep<'_>, calls: &HashSet<StepId>) {
        let mut place = 0;
        for (index, step) in trail.steps.iter().enumerate() {
            match step.kind {
                StepKind::Message { .. } => {
                    place = 0;
                    let has_calls = trail.steps.get(index + 1).is_some_and(|next| next.entry == step.entry);
                    if trail.is_on_main(StepId::at(index)) && (keep.messages || (keep.answers && !has_calls)) {
                        self.messages.insert(step.entry);
                    }
                }
                StepKind::Call(_) => {
                    self.arguments.extend(calls.contains(&StepId::at(index)).then_some((step.entry, place)));
                    place += 1;
                }
                _ => {}
            }
        }
    }

    /// The pointers of the parts of `entry` that are read.
    pub fn parts<'e>(&self, entry: &Entry<'e>) -> Vec<&'e str> {
        let is_answer = |pointer: &str| {
            let item = pointer.strip_suffix("/content").and_then(|item| entry.body.pointer(item));
            let call = item.and_then(|item| item.text("tool_call_id"));
            call.is_some_and(|call| self.answers.contains(&(entry.seq, call.into_owned())))
        };
        let mut needed = Vec::new();
        entry.each_part(|pointer, class, content| {
            let is_read = match scope_of(entry, class) {
                _ if matches!(entry.kind, Some(EntryKind::Witness(_))) => self.is_read_in_log(entry, pointer),
                LeakScope::Arguments => {
                    call_of(pointer).is_some_and(|call| self.arguments.contains(&(entry.seq, call)))
                }
                LeakScope::Results => self.results.contains(&entry.seq),
                LeakScope::Model => pointer == "/content" && self.messages.contains(&entry.seq),
                LeakScope::User => (self.uploads && uploads::may_hold_files(entry, pointer)) || is_answer(pointer),
                LeakScope::Other => pointer.ends_with("/approval_policies"),
                LeakScope::Setup => self.is_setup_read(entry, pointer, class),
            };
            needed.extend((is_read && content.present().is_some()).then_some(pointer));
        });
        needed
    }

    /// For a witness's log: the calls that sessions are compared with, and the readings of states.
    fn is_read_in_log(&self, entry: &Entry<'_>, pointer: &str) -> bool {
        let Some((reading, part)) = pointer.rsplit_once('/') else { return false };
        match part {
            "arguments" | "reply" => self.policies.iter().any(|policy| policy.witness.is_some()),
            _ => entry.body.pointer(reading).and_then(|reading| reading.text("name")).is_some_and(|name| {
                self.policies.iter().flat_map(|policy| &policy.state).any(|state| reads_probe(&state.hash, &name, part))
            }),
        }
    }

    fn is_setup_read(&self, entry: &Entry<'_>, pointer: &str, class: Class) -> bool {
        let agents = || self.policies.iter().map(|policy| &policy.agent);
        let is_pinned = |inside: &str| {
            let holder = inside.strip_suffix("/*");
            agents()
                .flat_map(|agent| agent.pins())
                .any(|(pin, _)| is_within(inside, pin) || is_within(pin, holder.unwrap_or(inside)))
        };
        let is_signed_probe = || entry.body.text("name").is_some_and(|name| self.signed_probes.contains(&*name));
        match entry.kind {
            Some(EntryKind::Session) => pointer.strip_prefix("/agent/spec").is_some_and(is_pinned),
            Some(EntryKind::Agent) => pointer.strip_prefix("/manifest").is_some_and(is_pinned),
            Some(EntryKind::Tools) => {
                let tool = pointer.strip_suffix("/*").and_then(|tool| entry.body.pointer(tool)?.text("name"));
                let tool = entry.body.text("server").zip(tool).map(|(server, name)| ToolName::on(&server, &name));
                class == Class::Tools
                    && tool.is_some_and(|tool| {
                        agents().flat_map(|agent| agent.schemas.iter()).any(|(pattern, _)| pattern.matches(&tool))
                    })
            }
            Some(EntryKind::Probe) if pointer == "/sha256" && is_signed_probe() => true,
            Some(EntryKind::Probe) => entry.body.text("name").is_some_and(|name| {
                let mut sources = self.policies.iter().flat_map(Policy::sources);
                sources.any(|source| reads_probe(source, &name, pointer.trim_start_matches('/')))
            }),
            _ => self.signatures.contains(&entry.seq),
        }
    }
}

/// Whether `source` reads this member of a probe that has this name.
fn reads_probe(source: &Source, probe: &str, member: &str) -> bool {
    matches!(source, Source::Probe { name, at } if name == probe && member == if at.is_some() { "content" } else { "sha256" })
}

fn is_within(pointer: &str, outer: &str) -> bool {
    pointer.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}
