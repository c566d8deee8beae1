//! Needs nothing but the binary.

mod loading;
