//! The `davit` command: arguments and the terminal.

mod args;
mod commands;
mod console;
mod options;
mod terminal;

use std::process::ExitCode;

use clap::Parser;

/// The trees are many small blocks, for which this takes less time than the system's allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    commands::run(args::Cli::parse_from(args::leading::move_behind_command(std::env::args_os().collect())))
}
