//! Listening to running turns, so that a round need not wait for its time.

use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Duration;

use foldhash::HashSet;

use super::plan::FollowPlan;
use crate::trail::{Notice, NoticeKind};
use crate::trueforge::Server;
use crate::trueforge::stream::{Subscription, Unconfirmed};

/// Turns that are listened to at once. Any others are polled.
const STREAMS: usize = 32;

enum StreamUpdate {
    Event,
    /// With what the stored turn did not bear out.
    End(Option<Notice>),
}

pub struct Streams {
    /// By session and turn. A turn is subscribed to once; if that fails, polling is enough.
    tried: HashSet<(String, String)>,
    open: usize,
    send: Sender<(String, StreamUpdate)>,
    receive: Receiver<(String, StreamUpdate)>,
}

impl Streams {
    pub fn new() -> Self {
        let (send, receive) = channel();
        Self { tried: HashSet::default(), open: 0, send, receive }
    }

    /// Subscribes to the turns that have begun since the last call.
    pub fn join(&mut self, server: &Server, plan: &FollowPlan) {
        let summaries = plan.slots.iter().filter_map(|(session, slot)| Some((session, slot.summary.as_ref()?)));
        let live: HashSet<_> = summaries
            .filter(|(_, summary)| !summary.gone)
            .flat_map(|(session, summary)| summary.live_turns().map(move |turn| (session.clone(), turn.clone())))
            .collect();
        self.tried.retain(|turn| live.contains(turn));
        for (session, turn) in live {
            if self.open < STREAMS && self.tried.insert((session.clone(), turn.clone())) {
                let (server, send) = (server.clone(), self.send.clone());
                // It holds nothing that must be saved, so nobody waits for it at exit.
                std::thread::spawn(move || listen(&server, &session, &turn, &send));
                self.open += 1;
            }
        }
    }

    /// Waits for at most `longest`, marks the sessions that stirred, and says whether any did.
    pub fn hear(&mut self, plan: &mut FollowPlan, longest: Duration) -> bool {
        let Ok(first) = self.receive.recv_timeout(longest) else { return false };
        for (session, heard) in [first].into_iter().chain(self.receive.try_iter()) {
            self.open -= usize::from(matches!(heard, StreamUpdate::End(_)));
            if let Some(slot) = plan.slots.get_mut(&session) {
                slot.due = true;
                if let StreamUpdate::End(Some(notice)) = heard {
                    slot.notices.push(notice);
                }
            }
        }
        true
    }
}

fn listen(server: &Server, session: &str, turn: &str, send: &Sender<(String, StreamUpdate)>) {
    let tell = |heard| drop(send.send((session.to_owned(), heard)));
    let mut subscription = Subscription::new(server, session, turn);
    let ended = subscription.listen(|| tell(StreamUpdate::Event));
    let unconfirmed = ended.then(|| subscription.confirm().ok().flatten()).flatten();
    let notice =
        |Unconfirmed(detail)| Notice { turn: Some(turn.to_owned()), detail, ..Notice::of(NoticeKind::StreamDiffers) };
    tell(StreamUpdate::End(unconfirmed.map(notice)));
}
