//! The `--probe` option.
