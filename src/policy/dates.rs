//! Dates and times as people write them, in a policy or after an option.

use std::fmt;

use jiff::civil::{Date, DateTime, Time};
use jiff::{Timestamp, tz::TimeZone};
use schemars::JsonSchema;
use serde::de::value::MapAccessDeserializer;
use serde::de::{self, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

/// A whole day, such as 2027-03-31, or one moment, such as 2027-03-31T12:00:00Z. With no offset, it is in UTC.
#[derive(Debug, Clone, Copy, PartialEq, Eq, JsonSchema)]
#[schemars(with = "String")]
pub struct DayOrTime {
    /// Its first moment.
    pub start: Timestamp,
    /// Its last moment.
    pub end: Timestamp,
}

impl DayOrTime {
    /// `None` if `text` is neither.
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.trim();
        let in_utc = |time: DateTime| TimeZone::UTC.to_timestamp(time).ok();
        if !text.contains(['T', 't', ' ']) {
            let day = text.parse::<Date>().ok()?;
            return Some(Self { start: in_utc(day.into())?, end: in_utc(day.to_datetime(Time::MAX))? });
        }
        let moment = text.parse().ok().or_else(|| in_utc(text.parse().ok()?))?;
        Some(Self { start: moment, end: moment })
    }
}

impl<'de> Deserialize<'de> for DayOrTime {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        source.deserialize_any(QuotedOrBare)
    }
}

/// TOML has dates of its own, so the quotes are optional.
struct QuotedOrBare;

impl<'de> Visitor<'de> for QuotedOrBare {
    type Value = DayOrTime;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("a date such as 2027-03-31")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<DayOrTime, E> {
        DayOrTime::parse(text)
            .ok_or_else(|| E::custom("this is not a date\nwrite it as 2027-03-31 or 2027-03-31T12:00:00Z"))
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<DayOrTime, A::Error> {
        self.visit_str(&toml::value::Datetime::deserialize(MapAccessDeserializer::new(map))?.to_string())
    }
}
