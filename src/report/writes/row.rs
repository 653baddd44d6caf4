//! One write, with all that an auditor asks of it.

use foldhash::{HashMap, HashSet};
use jiff::Timestamp;
use serde::Serialize;

use crate::acceptance::Status;
use crate::finding::{Check, Finding, Verdict};
use crate::verify::{Approval, Outcome, Write, WriteFate};

#[derive(Clone)]
pub struct WriteRow<'r> {
    pub evidence: &'r Outcome,
    pub write: &'r Write,
    /// False if the session in `evidence` is only one that could have made it.
    pub is_own: bool,
    /// The worst of the findings that name it, and of those that name no tool.
    pub status: Status,
    /// The codes of the findings that name it.
    pub codes: Vec<&'static str>,
}

/// What is the same of a write in every file that has it. Two recordings of a session may number their entries apart.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum WriteKey<'r> {
    Hidden {
        session: Option<&'r str>,
        arrival: u32,
    },
    /// No file may hide another's write by telling it differently.
    Recorded {
        session: Option<&'r str>,
        turn: &'r str,
        tool: &'r str,
        time: Timestamp,
        approval: &'r str,
        fate: &'r str,
    },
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

impl<'r> WriteRow<'r> {
    /// In the order of the evidence.
    pub fn all_of(evidence: &'r Outcome) -> Vec<Self> {
        let mut rows = Self::with_unattributed(evidence);
        rows.retain(|row| row.is_own);
        rows
    }

    /// Of all the evidence. A write that several files have comes once, with its worst verdict: they may be copies
    /// of its session, or sessions that could each have made it.
    pub fn population(results: &'r [Outcome]) -> Vec<Self> {
        let (mut rows, mut places) = (Vec::<Self>::new(), HashMap::default());
        for evidence in results {
            // One message may call a tool several times.
            let mut alike = HashMap::<_, usize>::default();
            for row in Self::with_unattributed(evidence) {
                let numbered = |key| (key, *alike.entry(key).and_modify(|earlier| *earlier += 1).or_default());
                let place = row.key().map(numbered).map(|key| *places.entry(key).or_insert(rows.len()));
                // A redacted copy may lack the approvers.
                let rank = |row: &Self| (row.status, row.write.approvers.len());
                match place.and_then(|place| rows.get_mut(place)) {
                    Some(earlier) if rank(&row) > rank(earlier) => *earlier = row,
                    Some(_) => {}
                    None => rows.push(row),
                }
            }
        }
        rows
    }

    /// `None` if too little is known of the write to tell it from another.
    fn key(&self) -> Option<WriteKey<'r>> {
        let (session, write) = (self.session(), self.write);
        if let Some(arrival) = write.arrival {
            return Some(WriteKey::Hidden { session, arrival });
        }
        let (turn, tool, approval, fate) = (&*write.turn, &*write.tool, write.approval.words(), write.fate.words());
        Some(WriteKey::Recorded { session, turn, tool, time: write.time?, approval, fate })
    }

    fn with_unattributed(evidence: &'r Outcome) -> Vec<Self> {
        let findings = evidence.judgement.findings();
        // A doubt about the evidence as a whole is a doubt about each write in it.
        let general = findings.iter().filter(|finding| finding.tool.is_none()).map(Finding::status).max();
        let status = general.unwrap_or(Status::Pass);
        let row = |is_own| move |write| Self { evidence, write, is_own, status, codes: Vec::new() };
        let mut rows: Vec<_> =
            evidence.writes.iter().map(row(true)).chain(evidence.unattributed.iter().map(row(false))).collect();
        if !findings.is_empty() {
            add_findings(&mut rows, findings);
        }
        rows
    }

    fn add(&mut self, finding: &Finding) {
        self.status = self.status.max(finding.status());
        if !self.codes.contains(&finding.code.name) {
            self.codes.push(finding.code.name);
        }
    }

    pub fn session(&self) -> Option<&'r str> {
        self.evidence.session.as_deref().filter(|_| self.is_own)
    }

    pub fn agent(&self) -> Option<&'r str> {
        self.evidence.activity.as_ref().filter(|_| self.is_own)?.agent_name()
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
            session: self.session(),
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

/// Gives each finding about a tool to the writes that it is about. One that names a hidden write is about that, and
/// about the call in its entries. For any other:
///
/// | The finding's entries hold | It is about |
/// |---|---|
/// | A message that calls the tool | The call there that it means, and every hidden write that the message led to |
/// | Another call, which led to hidden writes to the tool | Those hidden writes |
/// | Neither, and it comes from the witness | The tool's hidden writes, if it has any |
/// | Neither | Every write to the tool |
fn add_findings(rows: &mut [WriteRow<'_>], findings: &[Finding]) {
    let writes: Vec<_> = rows.iter().map(|row| row.write).collect();
    let (mut recorded, mut hidden) = (HashMap::<_, Vec<usize>>::default(), HashSet::default());
    for (index, write) in writes.iter().enumerate() {
        match write.witnessed {
            Some(_) => hidden.extend(
                [WriteSelection::HiddenUnder(write.entry), WriteSelection::Hidden].map(|reach| (&*write.tool, reach)),
            ),
            None => recorded.entry((&*write.tool, write.entry)).or_default().push(index),
        }
    }
    let by_arrival: HashMap<_, _> =
        writes.iter().zip(0..).filter_map(|(write, index)| write.arrival.zip(Some(index))).collect();
    // One finding of each kind is enough for a row, which keeps the work linear.
    let mut shared = HashMap::<_, HashMap<_, &Finding>>::default();
    for (finding, tool) in findings.iter().filter_map(|finding| Some((finding, finding.tool.as_deref()?))) {
        let in_messages = finding.entries.iter().filter_map(|entry| recorded.get(&(tool, *entry))).flatten();
        let meant = meant_by(finding, &writes, in_messages.copied().collect());
        meant.iter().for_each(|index| rows[*index].add(finding));
        if let Some(&index) = finding.arrival().and_then(|arrival| by_arrival.get(&arrival)) {
            WriteRow::add(&mut rows[index], finding);
            continue;
        }
        let under = finding.entries.iter().map(|entry| WriteSelection::HiddenUnder(*entry));
        let mut reaches: Vec<_> = under.filter(|reach| hidden.contains(&(tool, *reach))).collect();
        if meant.is_empty() && reaches.is_empty() {
            let is_of_hidden = finding.code.check == Check::Witness && hidden.contains(&(tool, WriteSelection::Hidden));
            reaches.push(if is_of_hidden { WriteSelection::Hidden } else { WriteSelection::All });
        }
        for reach in reaches {
            shared.entry((tool, reach)).or_default().insert((finding.code.name, finding.status().name()), finding);
        }
    }
    for (row, write) in rows.iter_mut().zip(writes) {
        let if_hidden =
            write.witnessed.iter().flat_map(|_| [WriteSelection::Hidden, WriteSelection::HiddenUnder(write.entry)]);
        let kinds = if_hidden.chain([WriteSelection::All]).filter_map(|reach| shared.get(&(&*write.tool, reach)));
        kinds.flat_map(HashMap::values).for_each(|finding| row.add(finding));
        row.codes.sort_unstable();
    }
}

/// Which of a tool's writes.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum WriteSelection {
    All,
    Hidden,
    /// The hidden ones that the call in this entry led to.
    HiddenUnder(u32),
}

/// One message can call a tool several times, and a call can run on several branches. Of those `candidates`,
/// the finding means the ones whose reply it names, or else the ones in its turn that have none.
pub(crate) fn meant_by(finding: &Finding, writes: &[&Write], mut candidates: Vec<usize>) -> Vec<usize> {
    let by_reply = |write: &Write| write.reply_entry.is_some_and(|reply| finding.entries.binary_search(&reply).is_ok());
    let by_turn = |write: &Write| finding.turn.as_ref() == Some(&write.turn);
    let by_no_reply = |write: &Write| write.reply_entry.is_none();
    for test in [&by_reply as &dyn Fn(&Write) -> bool, &by_turn, &by_no_reply] {
        if candidates.iter().any(|index| test(writes[*index])) {
            candidates.retain(|index| test(writes[*index]));
        }
    }
    candidates
}
