//! A bundle for people to read: as a timeline in a terminal, as JSON Lines, and as a page.

pub mod html;
