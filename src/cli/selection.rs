//! The options that narrow a report to some agents and some time.

use crate::error::{Error, Result};
use crate::policy::DayOrTime;
use crate::report::Selection;

#[derive(clap::Args)]
#[command(next_help_heading = "Filters")]
pub struct SelectionArgs {
    /// Only the sessions of this saved agent; give it again for another
    #[arg(long, value_name = "NAME")]
    agent: Vec<String>,
    /// Only from this day or time on, such as 2027-01-01 or 2027-01-01T09:00+01:00 [default zone: UTC]
    #[arg(long, value_name = "TIME", value_parser = day_or_time)]
    since: Option<DayOrTime>,
    /// Only up to this time, or to the end of this day
    #[arg(long, value_name = "TIME", value_parser = day_or_time)]
    until: Option<DayOrTime>,
}

fn day_or_time(text: &str) -> Result<DayOrTime, &'static str> {
    DayOrTime::parse(text).ok_or("write it as 2027-03-31 or 2027-03-31T12:00:00Z")
}

impl SelectionArgs {
    pub fn load(&self) -> Result<Selection> {
        let (since, until) = (self.since.map(|since| since.start), self.until.map(|until| until.end));
        if since.zip(until).is_some_and(|(since, until)| since > until) {
            return Err(Error::new("--since is after --until").hint("swap them"));
        }
        Ok(Selection { agents: self.agent.clone(), since, until })
    }
}
