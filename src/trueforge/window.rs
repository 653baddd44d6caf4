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
    /// The place of the turn that is being written, or `usize::MAX` once all is over.
    front: usize,
    /// The size of the largest recent page.
    page_bytes: usize,
}

impl WindowState {
    fn turns_ahead(&self) -> usize {
        BYTES_AHEAD / self.page_bytes.max(1)
    }
}

impl FetchWindow {
    /// It starts narrow, since nothing is known of the pages yet.
    pub fn new() -> Self {
        Self { state: Mutex::new(WindowState { front: 0, page_bytes: BYTES_AHEAD / 4 }), moved: Condvar::new() }
    }

    /// Returns once the worker with this number, from 0, may take a turn. An allocator keeps for each thread
    /// what that thread once needed, so large pages must go to the same few threads, not to each in rotation.
    pub fn wait_for_work(&self, worker: usize) {
        let is_spare = |state: &mut WindowState| worker > state.turns_ahead() && state.front < usize::MAX;
        drop(self.moved.wait_while(self.state(), is_spare));
    }

    /// Returns once the turn at `place` may be fetched.
    pub fn wait_for(&self, place: usize) {
        let is_too_far = |state: &mut WindowState| place > state.front.saturating_add(state.turns_ahead());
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
