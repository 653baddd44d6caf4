//! The one place that knows TrueForge's wire: the HTTP client, and reading a session.

mod answers;
mod client;
mod credentials;
mod listing;
mod pages;
mod proxy;
mod session;
mod setting;
pub mod stream;
mod survey;
mod window;

pub use answers::{Answer, Posting, Response};
pub(crate) use client::causes;
pub use client::{RequestError, Server, http_client};
pub use credentials::Credentials;
pub use listing::{ListedSession, Listing};
pub use pages::each_page;
pub use session::{ListedTurn, Reading, until_settled};
pub use setting::{Item, Setting};
pub use survey::{AGENTS_A_PAGE, CATALOGS};
