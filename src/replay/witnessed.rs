//! Planning from a witness's log, which also has the calls that were made from a sandbox.
//!
//! The log gives the calls and their order. It shows an approval only under `--enforce`, so the bundles that
//! are already in the plan give the others: each of their approved writes lets one equal call through.

use std::io::Read;

use foldhash::{HashMap, HashSet};

use super::plan::{Plan, PlanSource, Planned, refusal};
use crate::bundle::Content;
use crate::bundle::witness::{CallResult, Ending, Logged, LoggedAllow, Position, Segment, ToolCall, WitnessRecord};
use crate::checks::origin::Origin;
use crate::checks::witness_log;
use crate::compare::ComparedReply;
use crate::error::{Context, Error, Result};
use crate::finding::{Check, Verdict};
use crate::json::{Digest, Doc, Hashing, Kind};
use crate::phrases::counted;
use crate::policy::{Access, Standing};
use crate::trail::{SentCall, ToolName};
use crate::verify::{self, Terms};

/// One segment of a log, verified.
pub struct LogFile {
    name: String,
    sha256: Digest,
    segment: Box<Segment>,
    entries: Vec<Logged>,
}

impl LogFile {
    pub fn read(terms: &Terms, name: &str, file: impl Read + Send) -> Result<Self> {
        let (mut file, mut entries) = (Hashing::new(file), Vec::new());
        let examined = verify::examine(terms, name, &mut file, None, None, |entry| {
            let is_call = |logged: &Logged| matches!(logged.record, WitnessRecord::Call(_) | WitnessRecord::Result(_));
            entries.extend(Logged::read(entry).filter(is_call));
            Ok(())
        });
        let outcome = &examined.outcome;
        let segment = match (&outcome.error, &examined.intact, &outcome.origin, &outcome.segment) {
            (Some(error), ..) => Err(error.clone()),
            (_, None, ..) => Err(refusal(outcome, Check::Integrity)),
            (_, _, None | Some(Origin::Waived), _) => Err(refusal(outcome, Check::Origin)),
            (.., None) => Err(Error::new("it is no segment of a witness's log that this version can read")),
            (.., Some(segment)) => Ok(segment.clone()),
        };
        let segment = segment.map_err(|error| error.within(name))?;
        Ok(Self { name: name.to_owned(), sha256: file.finish().context("cannot read it")?, segment, entries })
    }
}

/// What lets a write in the log be sent.
struct UnspentApprovals {
    /// How many approved writes with each digest the bundles have left.
    in_bundles: HashMap<Digest, usize>,
    spent: HashSet<LoggedAllow>,
    accepts_standing: bool,
}

impl UnspentApprovals {
    fn spend(&mut self, call: &ToolCall, sent: &SentCall) -> bool {
        let in_bundle = self.in_bundles.get_mut(&sent.digest()).filter(|left| **left > 0).map(|left| *left -= 1);
        let enforced = call.allow.as_ref().is_some_and(|allow| match allow.standing {
            true => self.accepts_standing,
            false => self.spent.insert(allow.clone()),
        });
        in_bundle.is_some() || enforced
    }
}

impl Plan {
    /// Puts the log's calls in place of the bundles'. With `unapproved`, a write needs no approval.
    pub fn follow_log(
        &mut self,
        terms: &Terms,
        mut log: Vec<LogFile>,
        skip: &[String],
        unapproved: bool,
    ) -> Result<()> {
        log.sort_by_key(|file| file.segment.opening.number);
        self.check_chain(&log)?;
        self.omissions.clear();
        let accepts_standing = terms.policy.approvals.standing == Some(Standing::Accept);
        let mut approvals =
            UnspentApprovals { in_bundles: HashMap::default(), spent: HashSet::default(), accepts_standing };
        for write in std::mem::take(&mut self.calls).iter().filter(|call| call.write) {
            *approvals.in_bundles.entry(write.sent.digest()).or_default() += 1;
        }
        self.sources.iter_mut().for_each(|bundle| (bundle.skipped, bundle.traced) = (0, true));
        let results = log.iter().flat_map(|file| &file.entries).filter_map(|logged| match &logged.record {
            WitnessRecord::Result(result) => Some((result.call, result)),
            _ => None,
        });
        let results: HashMap<_, _> = results.collect();
        for file in &log {
            let (sha256, head) = (Some(file.sha256), file.segment.head);
            let mut source = PlanSource { sha256, head, session: None, skipped: 0, traced: true };
            for Logged { entry, record, .. } in &file.entries {
                let WitnessRecord::Call(call) = record else { continue };
                let result = results.get(&Position { segment: file.segment.opening.number, entry: *entry }).copied();
                if call.refused.is_some() || result.is_some_and(|result| result.ending == Ending::Unsent) {
                    continue;
                }
                self.seen.insert(call.server.as_str().into());
                if skip.contains(&call.server) {
                    source.skipped += 1;
                    continue;
                }
                let place = format!("{}, entry {entry}", file.name);
                let sent = sendable(call).map_err(|error| error.within(&place))?;
                let declared = terms.policy.tools.access(&sent.tool);
                let write = declared.map_or(call.write, |access| access != Access::Read);
                let is_approved = approvals.spend(call, &sent);
                if let Some(why) = objection(result, declared, !write || is_approved || unapproved) {
                    source.skipped += 1;
                    self.warnings.push(format!("not sending {} ({place}): {why}", sent.tool));
                    continue;
                }
                source.traced &= result.is_none_or(|result| result.reply != Content::Withheld);
                self.calls.push(Planned {
                    sent,
                    result: result.and_then(stored),
                    write,
                    rests_on_annotations: !write && declared.is_none() && !is_approved && !unapproved,
                    source: self.sources.len(),
                    entry: *entry,
                    failed: result.is_some_and(|result| result.ending != Ending::Result),
                });
            }
            self.sources.push(source);
        }
        if let (unseen @ 1.., Some(last)) = (approvals.in_bundles.values().sum(), self.sources.last_mut()) {
            last.skipped += unseen;
            self.warnings
                .push(format!("not sending {} of the bundles that the log lacks", counted(unseen, "approved write")));
        }
        Ok(())
    }

    fn check_chain(&mut self, log: &[LogFile]) -> Result<()> {
        let chains = witness_log::chains(log.iter().map(|file| (file.name.as_str(), &*file.segment)));
        let repeats = log.windows(2).any(|pair| pair[0].segment.opening.number == pair[1].segment.opening.number);
        let ([chain], false) = (chains.as_slice(), repeats) else {
            return Err(Error::new("the witness's files are not one log, so nothing is sent")
                .hint("give one copy of one witness's folder"));
        };
        for finding in chain.judgement.findings() {
            if finding.code.status == Verdict::Fail {
                return Err(Error::new(format_args!("{}, so nothing is sent", finding.message)).hint(finding.advice()));
            }
            self.warnings.push(format!("in the witness's log, {}", finding.message));
        }
        Ok(())
    }
}

fn objection(result: Option<&CallResult>, declared: Option<Access>, may_be_sent: bool) -> Option<&'static str> {
    if !result.is_some_and(|result| matches!(result.ending, Ending::Result | Ending::ToolError | Ending::RpcError)) {
        Some("the log does not show that it ran")
    } else if declared == Some(Access::Forbidden) {
        Some("the policy forbids it")
    } else if !may_be_sent {
        Some("nothing shows that it was approved; give its session's bundle too, or pass --unapproved")
    } else {
        None
    }
}

fn sendable(call: &ToolCall) -> Result<SentCall> {
    let tool = ToolName::on(&call.server, &call.tool);
    let unusable = |why| Error::new(format_args!("the arguments of {tool} {why}, so nothing is sent"));
    let arguments = match &call.arguments {
        Content::Present(arguments) => arguments,
        Content::Absent => "{}",
        Content::Withheld => return Err(unusable("are withheld").hint("replay the log as it was before redaction")),
    };
    let sent = SentCall::on_the_wire(tool.clone(), arguments).filter(|sent| sent.arguments().kind() == Kind::Object);
    sent.ok_or_else(|| unusable("are not a JSON object"))
}

/// What the agent was shown of a result that is no error.
fn stored(result: &CallResult) -> Option<String> {
    let (Ending::Result, Content::Present(reply)) = (result.ending, &result.reply) else { return None };
    Some(ComparedReply::of_result(Doc::parse(reply).ok()?.root()).stored)
}
