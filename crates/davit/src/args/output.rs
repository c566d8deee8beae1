//! Where and how objects are written.

use std::path::{Path, PathBuf};

use clap::error::ErrorKind;
use clap::{Args, CommandFactory, ValueEnum};

#[derive(Args)]
pub(crate) struct Output {
    /// The folder to write to, or - for standard output [default: manifests; - where `render` can]
    #[arg(short = 'o', long = "output", value_name = "DIR")]
    pub(crate) folder: Option<PathBuf>,
    /// What to write
    #[arg(long, default_value = "yaml")]
    pub(crate) format: Format,
    /// Whether to write the Secrets
    #[arg(long, default_value = "include")]
    pub(crate) secrets: Secrets,
    /// Write nothing, and fail with a diff if the folder is out of date
    #[arg(long)]
    pub(crate) check: bool,
    /// Write although the changes need more than `kubectl apply`
    #[arg(long)]
    pub(crate) accept_changes: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum Format {
    /// A file for each object, or one stream
    Yaml,
    /// One List
    Json,
    /// An application chart
    Helm,
    /// As yaml, with a kustomization.yaml
    Kustomize,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum Secrets {
    /// With the other objects
    Include,
    /// Leave them out, and list the names and keys that the cluster must provide
    Omit,
    /// Print just those that `omit` leaves out
    Only,
}

impl Format {
    pub(crate) fn needs_folder(self) -> bool {
        matches!(self, Format::Helm | Format::Kustomize)
    }
}

impl Output {
    pub(crate) fn has_external_secrets(&self) -> bool {
        self.secrets != Secrets::Include
    }

    /// Fills in the folder, which is None for standard output. Ends the process if the flags contradict each other.
    pub(crate) fn settle(&mut self, command: &str, prefers_folder: bool) {
        let (needs_folder, needs_stream) = (self.format.needs_folder() || self.check, self.secrets == Secrets::Only);
        self.folder = match self.folder.take() {
            Some(folder) => Some(folder).filter(|folder| folder != Path::new("-")),
            None => (needs_folder || (prefers_folder && !needs_stream)).then(|| "manifests".into()),
        };
        let conflict = match &self.folder {
            None if self.check => "`--check` compares with a folder, so it cannot go with `-o -`",
            None if needs_folder => "this format is a folder, so it cannot go with `-o -`",
            Some(_) if needs_stream && self.check => "`--secrets only` writes no folder that `--check` could compare",
            Some(_) if needs_stream => "`--secrets only` prints to standard output, as YAML or JSON",
            _ => return,
        };
        let mut root = super::Cli::command();
        root.build();
        let mut own = root.find_subcommand(command).cloned().unwrap_or(root);
        own.error(ErrorKind::ArgumentConflict, conflict).exit();
    }
}
