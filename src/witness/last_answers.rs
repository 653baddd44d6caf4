//! Which of an MCP server's sessions were alive a moment ago.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use hyper::header::HeaderValue;

use super::locked;

/// A session that was answered this recently is taken to be alive, so a busy caller pays for no ping. It is shorter
/// than a server takes to restart, or to give up on an idle session.
const RECENT: Duration = Duration::from_millis(20);

/// When the server last answered in each of its sessions, by its own id for them.
#[derive(Default)]
pub struct LastAnswers(Mutex<HashMap<HeaderValue, Instant>>);

impl LastAnswers {
    pub fn note(&self, session: &HeaderValue, now: Instant) {
        let mut answers = locked(&self.0);
        if answers.len() == answers.capacity() {
            answers.retain(|_, at| now.duration_since(*at) < RECENT);
            // Else a table that stays nearly full would be swept at every answer.
            let kept = answers.len();
            answers.reserve(kept);
        }
        answers.insert(session.clone(), now);
    }

    pub fn is_recent(&self, session: &HeaderValue, now: Instant) -> bool {
        locked(&self.0).get(session).is_some_and(|at| now.duration_since(*at) < RECENT)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_session_is_recent_only_just_after_its_own_answer() {
        let (answers, start) = (LastAnswers::default(), Instant::now());
        let [own, other] = [1, 2].map(HeaderValue::from);
        answers.note(&own, start);
        assert!(answers.is_recent(&own, start + RECENT / 2));
        assert!(!answers.is_recent(&own, start + RECENT));
        assert!(!answers.is_recent(&other, start));
    }

    #[test]
    fn idle_sessions_are_forgotten() {
        let (answers, start) = (LastAnswers::default(), Instant::now());
        (0..10_000u32).for_each(|number| answers.note(&number.into(), start + RECENT / 4 * number));
        assert!(locked(&answers.0).capacity() < 100);
    }
}
