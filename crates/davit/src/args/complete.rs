//! The names of the project's services, for a shell's completion.

use std::ffi::OsString;

use clap::{Args, Command, FromArgMatches};
use clap_complete::{ArgValueCandidates, CompletionCandidate};
use davit_document::{Disk, Report};

use super::project::Load;

/// The flags on the line that say which files the project has.
const FLAGS: [&str; 6] = ["-f", "--file", "-E", "--environment", "--env-file", "--project-directory"];

pub(super) fn services() -> ArgValueCandidates {
    ArgValueCandidates::new(|| names().unwrap_or_default())
}

fn names() -> Option<Vec<CompletionCandidate>> {
    let words = Vec::from_iter(std::env::args_os());
    // After `logs`, `-f` is another flag.
    let is_chosen = |pair: &&[OsString]| {
        FLAGS.iter().any(|flag| pair[0] == *flag) && (pair[0] != "-f" || std::path::Path::new(&pair[1]).is_file())
    };
    let chosen = words.windows(2).filter(is_chosen).flatten();
    let flags = Load::augment_args(Command::new("davit").no_binary_name(true));
    let load = Load::from_arg_matches(&flags.try_get_matches_from(chosen).ok()?).ok()?;
    let (disk, report) = (Disk::new(std::env::current_dir().ok()?), &mut Report::default());
    let project = davit_compose::load(&load.options(false), &disk, report)?.into_project(report);
    Some(project.services.iter().chain(&project.inactive).map(|service| service.name.value.as_str().into()).collect())
}
