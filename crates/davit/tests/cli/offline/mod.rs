//! Needs nothing but the binary.

mod behaviour;
mod binds;
mod changes;
mod compat;
mod differences;
mod explain;
mod exports;
mod exposure;
mod faults;
mod freezing;
mod hosts;
mod identity;
mod labels;
mod loading;
mod order;
mod ordinals;
mod output;
mod overrides;
mod random_edits;
mod release;
mod render;
mod render_errors;
mod shell;
mod storage;
mod workloads;
