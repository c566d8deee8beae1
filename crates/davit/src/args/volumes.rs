//! `volumes`.

use std::path::PathBuf;

use clap::{Args, Subcommand};

use super::deploy::{List, Target};

#[derive(Subcommand)]
pub(crate) enum Volumes {
    /// List each volume with its PVC, size and users, and the PVCs that nothing uses any more
    #[command(visible_alias = "ls")]
    List(List),
    /// Save a volume's data; the services that write to it stop meanwhile
    Export(Export),
    /// Put data into a volume; the services that mount it stop for a moment
    Import(Import),
}

#[derive(Args)]
pub(crate) struct Export {
    /// A volume or a PVC from `davit volumes list`
    pub(crate) volume: String,
    /// A tar file (compressed if it ends in .gz), - for standard output, or a folder if it ends in /
    #[arg(short, long, value_name = "FILE|FOLDER/|-")]
    pub(crate) output: PathBuf,
    /// Stop nothing, and read the files while they are in use, as a backup does
    #[arg(long)]
    pub(crate) live: bool,
    /// The replica whose PVC is meant, counted from 1
    #[arg(long, value_name = "N")]
    pub(crate) index: Option<usize>,
    #[command(flatten)]
    pub(crate) target: Target,
}

#[derive(Args)]
pub(crate) struct Import {
    /// A volume or a PVC from `davit volumes list` [default with --from-docker: all]
    #[arg(required_unless_present = "from_docker")]
    pub(crate) volume: Option<String>,
    /// A tar file, with or without gzip, a folder, or - for standard input
    #[arg(value_name = "FILE|FOLDER|-", required_unless_present = "from_docker", conflicts_with = "from_docker")]
    pub(crate) source: Option<PathBuf>,
    /// Take the project's own Docker volume or bound folder
    #[arg(long)]
    pub(crate) from_docker: bool,
    /// Delete what the volume holds, once all of the new data has arrived
    #[arg(long)]
    pub(crate) replace: bool,
    /// Show what would be done, and change nothing
    #[arg(long)]
    pub(crate) dry_run: bool,
    /// The replica whose PVC is meant, counted from 1 [default: each]
    #[arg(long, value_name = "N", requires = "volume")]
    pub(crate) index: Option<usize>,
    #[command(flatten)]
    pub(crate) target: Target,
}
