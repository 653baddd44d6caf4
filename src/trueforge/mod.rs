//! The one place that knows TrueForge's wire: the HTTP client, and reading a session.

mod answers;
mod client;
#[cfg(feature = "cli")]
mod credentials;
#[cfg(feature = "cli")]
mod http;
mod listing;
mod pages;
#[cfg(feature = "cli")]
mod proxy;
mod session;
mod setting;
pub mod stream;
mod survey;
mod window;

pub use answers::{CallResponse, Posting, Response};
pub use client::{RequestError, Server};
#[cfg(feature = "cli")]
pub use credentials::Credentials;
#[cfg(feature = "cli")]
pub(crate) use http::causes;
#[cfg(feature = "cli")]
pub use http::http_client;
pub use listing::ListedSession;
pub use session::{ListedTurn, SessionReading, until_settled};
pub use setting::{Setting, SettingItem};
pub use survey::{AGENTS_A_PAGE, CATALOGS};
