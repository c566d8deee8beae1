//! Needs an API server and its controllers. No pod has to run.

mod acceptance;
mod blocks;
mod changes;
mod generated;
mod releases;
mod up;
