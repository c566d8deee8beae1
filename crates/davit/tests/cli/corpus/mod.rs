//! Needs other people's projects, which are not in this repository, and an API server.

mod addresses;
mod awesome_compose;
mod k8ify;
