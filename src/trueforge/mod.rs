//! The one place that knows TrueForge's wire: the HTTP client, reading a session, and saved logs.

mod client;
mod credentials;
pub mod dump;
mod pages;
mod session;
pub mod stream;

pub(crate) use client::causes;
pub use client::{RequestError, Server, http_client};
pub use credentials::Credentials;
pub use pages::each_page;
pub use session::{Item, ListedTurn, Reading, Setting, until_settled};
