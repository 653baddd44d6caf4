//! `proofmark record --all`, and `--follow`.

mod stamping;

use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;
use std::time::Duration;

use jiff::{Timestamp, ZonedDateTime};
use stamping::Stamping;

use super::words::{extent, remarks};
use crate::cli::console;
use crate::cli::signals::{leave_soon_after, stop_flag};
use crate::error::{Error, Result};
use crate::finding::Verdict;
use crate::phrases::counted;
use crate::policy::Policy;
use crate::record::RecorderContext;
use crate::record::follow::{FolderTally, FollowConfig, FollowEvent, Follower};
use crate::verify::scope::SessionFilter;

#[derive(clap::Args)]
#[command(next_help_heading = "Every session")]
#[group(id = "every", multiple = true)]
pub struct FolderArgs {
    /// Record every visible session into the folder -o, extend the bundles there, and seal it as a private set
    #[arg(long, requires = "output")]
    all: bool,
    /// Keep doing so until stopped, and print each new finding
    #[arg(long, requires = "output")]
    follow: bool,
    /// Only the sessions of the saved agent with this name
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// Only the sessions that this schedule started (TrueForge 0.2.0 and later)
    #[arg(long, value_name = "ID")]
    schedule: Option<String>,
    /// Only sessions active since then: 2027-01-31, 2027-01-31T09:00Z, or a time ago such as 36h or 7d
    #[arg(long, value_name = "TIME", value_parser = moment)]
    since: Option<Timestamp>,
    /// With --follow, ask the server this often
    #[arg(long, value_name = "SECONDS", default_value = "2", value_parser = interval, requires = "follow")]
    interval: Duration,
    /// With --follow, find what this policy would
    #[arg(long, value_name = "FILE", requires = "follow")]
    policy: Option<PathBuf>,
    /// Have the folder time-stamped by the RFC 3161 authority at this address
    #[arg(long, value_name = "URL")]
    timestamp: Option<String>,
    /// With --follow, stamp a folder that has changed this often
    #[arg(long, value_name = "SECONDS", default_value = "900", value_parser = interval, requires_all = ["follow", "timestamp"])]
    timestamp_interval: Duration,
}

/// A date or a time with no offset is local.
pub fn moment(text: &str) -> Result<Timestamp, &'static str> {
    let now = ZonedDateTime::now();
    let local = || text.parse::<jiff::civil::DateTime>().ok()?.to_zoned_datetime(now.time_zone().clone()).ok();
    let ago = || now.checked_sub(text.parse::<jiff::Span>().ok()?.abs()).ok();
    let time = text.parse().ok().or_else(|| local().or_else(ago).map(|time| time.timestamp()));
    time.ok_or("write a date (2027-01-31), a time (2027-01-31T09:00Z) or a time ago (36h, 7d)")
}

fn interval(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().filter(|seconds| (0.01..=86_400.0).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or("write a number of seconds from 0.01 to 86400")
}

impl FolderArgs {
    pub fn run(self, context: &RecorderContext, folder: &Path, recheck: bool) -> Result<Verdict> {
        let policy = self.policy.as_deref().map(Policy::load).transpose()?.unwrap_or_default();
        let mut stamping = self.timestamp.as_deref().map(|address| Stamping::new(folder, address)).transpose()?;
        let (stop, bar) = (&stop_flag()?, console::progress("Recording", "{pos}/{len} sessions"));
        leave_soon_after(stop.clone(), if self.follow { Verdict::Pass } else { Verdict::Error });
        let tell = &|event: FollowEvent<'_>| match event {
            FollowEvent::Progress(done, total) if !self.follow => {
                bar.set_length(total as u64);
                bar.set_position(done as u64);
            }
            event => bar.suspend(|| show(event, self.follow)),
        };
        let filter = SessionFilter { agent: self.agent.clone(), schedule: self.schedule.clone(), since: self.since };
        let policy = self.follow.then_some(&policy);
        let config = FollowConfig { context, policy, filter, folder, recheck, stop, tell };
        let mut follower = Follower::start(&config)?;
        let tally = if self.follow {
            console::tell(format_args!(
                "Following {} into {}. Stop with Ctrl-C.",
                context.server.address(),
                folder.display()
            ));
            match &mut stamping {
                Some(stamping) => stamping.during(self.timestamp_interval, || follower.follow(self.interval))?,
                None => follower.follow(self.interval)?,
            }
        } else {
            follower.catch_up()?
        };
        bar.finish_and_clear();
        console::tell(sum_up(tally, folder, self.follow));
        stamping.as_mut().map(Stamping::renew).transpose()?;
        match tally.failures {
            _ if self.follow => Ok(Verdict::Pass),
            _ if stop.load(Ordering::Relaxed) => {
                Err(Error::new("stopped before the end").hint("run it again to carry on"))
            }
            0 => Ok(Verdict::Pass),
            failures => Err(Error::new(format_args!("{} could not be recorded in full", counted(failures, "session")))),
        }
    }
}

fn sum_up(tally: FolderTally, folder: &Path, follow: bool) -> String {
    let (folder, bundles) = (folder.display(), counted(tally.bundles, "bundle"));
    let empty = match tally.empty {
        0 => String::new(),
        count => format!(" The statement counts {} as empty.", counted(count, "session")),
    };
    match tally.bundles {
        0 if tally.failures + tally.empty == 0 => "No visible session matches.".to_owned(),
        0 => format!("Nothing was recorded.{empty}"),
        _ if follow => format!("Stopped. {folder} is sealed, with {bundles}.{empty}"),
        _ => format!("{folder} is sealed, with {bundles} ({} new or extended).{empty}", tally.written),
    }
}

/// The results are the bundles written or, when following, the findings. Recording goes on if nobody reads them.
fn show(event: FollowEvent<'_>, follow: bool) {
    let now = format_args!("{:.0}", Timestamp::now()).to_string();
    match event {
        FollowEvent::Recorded(path, recorded) => {
            remarks(recorded).for_each(|remark| console::tell(format_args!("{}: {remark}", path.display())));
            if !follow {
                drop(console::print_line(path.display()));
            } else if recorded.turns > 0 {
                console::tell(format_args!("{now} {}: recorded {}", path.display(), extent(recorded)));
            }
        }
        FollowEvent::Found(path, finding) => drop(console::print_line(format_args!(
            "{now} {} {} {}: {}",
            finding.code.status,
            finding.code.name,
            path.display(),
            finding.message
        ))),
        FollowEvent::Trouble(error) => console::error(error),
        FollowEvent::Warning(words) => console::tell(format_args!("warning: {words}")),
        FollowEvent::Progress(..) => {}
    }
}
