//! The command line as it is typed.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};

/// Turns a Compose file into Kubernetes objects that behave the same way.
#[derive(Parser)]
#[command(name = "davit", version)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) command: Command,
    /// How messages are printed on standard error
    #[arg(long, global = true, value_name = "FORMAT", default_value = "human")]
    pub(crate) message_format: MessageFormat,
    /// Fail on warnings
    #[arg(long, global = true)]
    pub(crate) strict: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum MessageFormat {
    Human,
    /// One JSON object a line
    Json,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Print the resolved project, as `docker compose config --format json` does
    Config(Load),
}

#[derive(Args)]
pub(crate) struct Load {
    /// Merge compose.ENV.yaml or compose-ENV.yaml in place of the override file
    #[arg(value_name = "ENV", value_parser = environment)]
    pub(crate) environment: Option<String>,
    /// A Compose file, or - for standard input; later ones are merged over earlier
    #[arg(short, long = "file", value_name = "FILE")]
    pub(crate) files: Vec<PathBuf>,
    /// Also take the services of this profile
    #[arg(long = "profile", value_name = "NAME")]
    pub(crate) profiles: Vec<String>,
    /// Read variables from this file in place of .env
    #[arg(long = "env-file", value_name = "FILE")]
    pub(crate) env_files: Vec<PathBuf>,
    /// The project's name
    #[arg(short, long, value_name = "PROJECT")]
    pub(crate) project_name: Option<String>,
}

fn environment(text: &str) -> Result<String, &'static str> {
    if text.contains(['/', '\\']) || text.ends_with(".yaml") || text.ends_with(".yml") {
        return Err("ENV is a name such as `prod`; to name a file, use `-f FILE`");
    }
    Ok(text.to_owned())
}
