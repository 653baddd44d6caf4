//! Self-contained pages. Each extends `templates/base.html` and has a [`Frame`].

mod frame;

pub use frame::{Frame, Inert, command_line};
