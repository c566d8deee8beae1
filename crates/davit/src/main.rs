//! The `davit` command: arguments and the terminal.

mod args;
mod commands;
mod console;
mod options;
mod streams;
mod terminal;

use std::process::ExitCode;

/// The trees are many small blocks, for which this takes less time than the system's allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    commands::run(args::Cli::read())
}
