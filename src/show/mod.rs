//! Timelines of a bundle, for a terminal and for a browser.
