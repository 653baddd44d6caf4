//! Following every branch of a session, to pair each call with its request, decision and response.
//!
//! Call ids are the model's choice and get reused, so a step belongs to the latest earlier call with
//! its id, in its thread, on its own branch. One depth-first walk finds that in linear time.

mod fate;
mod holes;
mod settle;
mod state;
mod walker;

pub(super) use walker::follow;
