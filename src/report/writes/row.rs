//! One write, with all that an auditor asks of it.

use foldhash::HashMap;
use serde::Serialize;

use crate::acceptance::Status;
use crate::finding::{Finding, Verdict};
use crate::verify::{Approval, Outcome, Write, WriteFate};

#[derive(Clone)]
pub struct Row<'r> {
    pub evidence: &'r Outcome,
    pub write: &'r Write,
    /// The worst of the findings that name it, and of those that name no tool.
    pub status: Status,
    /// The codes of the findings that name it.
    pub codes: Vec<&'static str>,
}

/// What a row says beyond the members of its [`Write`].
#[derive(Serialize)]
pub struct Facts<'r> {
    pub session: Option<&'r str>,
    pub agent: Option<&'r str>,
    pub decision: &'static str,
    pub approver: Option<String>,
    pub outcome: &'static str,
    pub verdict: &'static str,
    pub findings: Vec<&'static str>,
}

impl<'r> Row<'r> {
    /// In the order of the evidence.
    pub fn all_of(evidence: &'r Outcome) -> Vec<Self> {
        let findings = evidence.judgement.findings();
        // A doubt about the evidence as a whole is a doubt about each write in it.
        let general = findings.iter().filter(|finding| finding.tool.is_none()).map(Finding::status).max();
        let status = general.unwrap_or(Status::Pass);
        let mut rows: Vec<_> =
            evidence.writes.iter().map(|write| Self { evidence, write, status, codes: Vec::new() }).collect();
        let mut calls = HashMap::<_, Vec<usize>>::default();
        for (index, write) in evidence.writes.iter().enumerate().filter(|_| !findings.is_empty()) {
            calls.entry((write.tool.as_str(), write.entry)).or_default().push(index);
        }
        // Findings on a tool that name none of its calls, such as one on how it is declared.
        let mut of_tool = HashMap::<_, Vec<&Finding>>::default();
        for (finding, tool) in findings.iter().filter_map(|finding| Some((finding, finding.tool.as_deref()?))) {
            let in_messages = finding.entries.iter().filter_map(|entry| calls.get(&(tool, *entry))).flatten();
            let named = named_by(finding, &evidence.writes, in_messages.copied().collect());
            named.iter().for_each(|index| rows[*index].add(finding));
            if named.is_empty() {
                let kinds = of_tool.entry(tool).or_default();
                let is_new =
                    !kinds.iter().any(|known| (known.code, known.status()) == (finding.code, finding.status()));
                kinds.extend(is_new.then_some(finding));
            }
        }
        for row in &mut rows {
            of_tool.get(row.write.tool.as_str()).into_iter().flatten().for_each(|finding| row.add(finding));
        }
        rows
    }

    fn add(&mut self, finding: &Finding) {
        self.status = self.status.max(finding.status());
        if !self.codes.contains(&finding.code.name) {
            self.codes.push(finding.code.name);
        }
    }

    pub fn agent(&self) -> Option<&'r str> {
        self.evidence.activity.as_ref()?.agent_name()
    }

    pub fn verdict(&self) -> &'static str {
        let is_unjudged = self.evidence.error.is_some() && self.status < Status::Fail;
        if is_unjudged { Verdict::Error.name() } else { self.status.name() }
    }

    pub fn decision(&self) -> &'static str {
        match self.write.approval {
            Approval::Approved => "allow",
            Approval::Denied => "deny",
            Approval::Standing => "standing",
            Approval::Pending => "pending",
            Approval::None => "none",
            Approval::Unknown => "unknown",
        }
    }

    pub fn facts(&self) -> Facts<'r> {
        Facts {
            session: self.evidence.session.as_deref(),
            agent: self.agent(),
            decision: self.decision(),
            approver: (!self.write.approvers.is_empty()).then(|| self.write.approvers.join(" and ")),
            outcome: match self.write.fate {
                WriteFate::Ran if self.write.errored => "ran-with-error",
                WriteFate::Ran => "ran",
                WriteFate::MayHaveRun => "may-have-run",
                WriteFate::DidNotRun => "did-not-run",
            },
            verdict: self.verdict(),
            findings: self.codes.clone(),
        }
    }
}

/// One message can call a tool several times, and a call can run on several branches. Of those `candidates`,
/// the finding means the ones whose reply it names, or else the ones in its turn.
fn named_by(finding: &Finding, writes: &[Write], mut candidates: Vec<usize>) -> Vec<usize> {
    let by_reply = |write: &Write| write.reply_entry.is_some_and(|reply| finding.entries.binary_search(&reply).is_ok());
    let by_turn = |write: &Write| finding.turn.as_ref() == Some(&write.turn);
    let by_no_reply = |write: &Write| write.reply_entry.is_none();
    for test in [&by_reply as &dyn Fn(&Write) -> bool, &by_turn, &by_no_reply] {
        if candidates.iter().any(|index| test(&writes[*index])) {
            candidates.retain(|index| test(&writes[*index]));
        }
    }
    candidates
}
