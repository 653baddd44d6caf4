//! Recording sessions from a server into bundles, and carrying those bundles on.

pub(crate) mod decide;
pub(crate) mod doctor;
mod folder;
pub(crate) mod follow;
mod news;
mod outline;
mod recorder;
mod session;

pub use news::Recorded;
pub(crate) use recorder::{Earlier, Recorder, Standing, Update};
pub(crate) use session::file_name;
pub use session::record;
