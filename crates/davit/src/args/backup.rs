//! `backup`.

use clap::{Args, Subcommand};

use super::deploy::{List, Target};

#[derive(Subcommand)]
pub(crate) enum Backup {
    /// Make a backup now; nothing stops
    Create(Create),
    /// List the complete backups in the repository
    #[command(visible_alias = "ls")]
    List(List),
    /// Restore a backup into scratch volumes, start each database on them, and remove them
    Verify(Verify),
    /// Bring back the volumes of a backup; their services stop for a moment
    Restore(Restore),
}

#[derive(Args)]
pub(crate) struct Create {
    #[command(flatten)]
    pub(crate) target: Target,
}

#[derive(Args)]
pub(crate) struct Verify {
    /// From `davit backup list` [default: the newest of this project and environment]
    pub(crate) snapshot: Option<String>,
    #[command(flatten)]
    pub(crate) target: Target,
}

#[derive(Args)]
pub(crate) struct Restore {
    /// From `davit backup list` [default: the newest of this project and environment]
    pub(crate) snapshot: Option<String>,
    /// Only this volume, as the Compose file names it [default: all]
    #[arg(long = "volume", value_name = "NAME")]
    pub(crate) volumes: Vec<String>,
    /// Answer yes to each question
    #[arg(short, long)]
    pub(crate) yes: bool,
    /// Show what would be done, and change no data
    #[arg(long)]
    pub(crate) dry_run: bool,
    #[command(flatten)]
    pub(crate) target: Target,
}
