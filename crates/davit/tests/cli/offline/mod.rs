//! Needs nothing but the binary.
