//! Recording sessions from a server into bundles, and carrying those bundles on.

pub(crate) mod decide;
mod delta;
pub(crate) mod doctor;
mod folder;
pub(crate) mod follow;
mod held;
mod in_folder;
mod inbox;
mod lazy_writer;
pub(crate) mod lookup;
mod outline;
mod recorder;
mod session;
mod sightings;
mod versions;

pub(crate) use folder::{prune, waiting_place};
pub(crate) use inbox::Inbox;
pub use lazy_writer::Recorded;
pub(crate) use recorder::{IfExists, Recorder, RecorderContext, SessionState, Update, trust_with_own};
pub use session::record;
pub(crate) use session::{bundle_path, file_name};
