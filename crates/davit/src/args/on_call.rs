//! The commands that tell what is going on.

use clap::Args;
use jiff::Timestamp;

use super::deploy::{ListFormat, Target};
use super::everyday::Named;
use super::values;

// For a list with a row for each of some services.
#[derive(Args)]
pub(crate) struct Rows {
    #[command(flatten)]
    pub(crate) named: Named,
    /// How the list is printed
    #[arg(long, default_value = "table")]
    pub(crate) format: ListFormat,
    #[command(flatten)]
    pub(crate) target: Target,
}

#[derive(Args)]
pub(crate) struct Stats {
    /// Print the list once
    #[arg(long)]
    pub(crate) no_stream: bool,
    /// As in Compose; davit cuts nothing short
    #[arg(long, hide = true)]
    pub(crate) no_trunc: bool,
    #[command(flatten)]
    pub(crate) rows: Rows,
}

#[derive(Args)]
pub(crate) struct Images {
    /// Print only the digests
    #[arg(short, long)]
    pub(crate) quiet: bool,
    #[command(flatten)]
    pub(crate) rows: Rows,
}

#[derive(Args)]
pub(crate) struct Events {
    /// Start with what has happened since this time, such as 42m; most clusters remember one hour
    #[arg(long, value_name = "TIME", value_parser = values::time)]
    pub(crate) since: Option<Timestamp>,
    /// End at this time
    #[arg(long, value_name = "TIME", value_parser = values::time)]
    pub(crate) until: Option<Timestamp>,
    /// Print what has happened so far, and end
    #[arg(long, conflicts_with = "until")]
    pub(crate) no_stream: bool,
    /// The same as --format json
    #[arg(long)]
    pub(crate) json: bool,
    #[command(flatten)]
    pub(crate) rows: Rows,
}

#[derive(Args)]
pub(crate) struct Ls {
    /// Also show the copies that are stopped, or of which only the data is left
    #[arg(short, long)]
    pub(crate) all: bool,
    /// Print only the names of the projects
    #[arg(short, long)]
    pub(crate) quiet: bool,
    /// Only the projects whose names have this text
    #[arg(long, value_name = "name=TEXT", value_parser = values::name_filter)]
    pub(crate) filter: Vec<String>,
    /// How the list is printed
    #[arg(long, default_value = "table")]
    pub(crate) format: ListFormat,
    #[command(flatten)]
    pub(crate) target: Target,
}

#[derive(Args)]
pub(crate) struct Outdated {
    /// Exit with 3 if a tag has moved
    #[arg(long)]
    pub(crate) exit_code: bool,
    #[command(flatten)]
    pub(crate) rows: Rows,
}
