//! Withholding parts of a sealed bundle.
