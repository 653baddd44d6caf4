//! Reading saved logs.
