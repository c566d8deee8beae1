//! Needs nothing but the binary.

mod behaviour;
mod binds;
mod changes;
mod explain;
mod hosts;
mod loading;
mod order;
mod output;
mod storage;
mod workloads;
