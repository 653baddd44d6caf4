//! How far fetching may run ahead of writing: many turns while pages are small, few once they are large.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use crate::limits::MIB;

/// Requests in flight at once, at most.
pub(super) const CONNECTIONS: usize = 32;

/// About how much may be fetched for turns that are not yet being written.
const BYTES_AHEAD: usize = 8 * MIB;

pub(super) struct FetchWindow {
    state: Mutex<WindowState>,
    moved: Condvar,
}

struct WindowState {
    /// The place of the turn that is being written.
    front: usize,
    /// The size of the largest recent page.
    page_bytes: usize,
}

impl FetchWindow {
    /// It starts narrow, since nothing is known of the pages yet.
    pub fn new() -> Self {
        Self { state: Mutex::new(WindowState { front: 0, page_bytes: BYTES_AHEAD / 4 }), moved: Condvar::new() }
    }

    /// Returns once the turn at `place` may be fetched.
    pub fn wait_for(&self, place: usize) {
        let is_too_far =
            |state: &mut WindowState| place > state.front.saturating_add(BYTES_AHEAD / state.page_bytes.max(1));
        drop(self.moved.wait_while(self.state(), is_too_far));
    }

    pub fn saw_page(&self, bytes: usize) {
        let mut state = self.state();
        state.page_bytes = bytes.max(state.page_bytes - state.page_bytes / 8);
    }

    pub fn advance_to(&self, place: usize) {
        self.state().front = place;
        self.moved.notify_all();
    }

    fn state(&self) -> MutexGuard<'_, WindowState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
