//! Subscribing to a running turn.
