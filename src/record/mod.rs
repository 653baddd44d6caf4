//! Recording sessions from a server into bundles.

mod session;

pub use session::{Recorded, record};
