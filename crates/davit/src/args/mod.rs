//! The command line as it is typed.

pub(crate) mod backup;
pub(crate) mod cluster;
mod complete;
pub(crate) mod deploy;
pub(crate) mod everyday;
mod examples;
mod help;
pub(crate) mod images;
mod leading;
pub(crate) mod on_call;
pub(crate) mod output;
pub(crate) mod project;
pub(crate) mod template;
mod unhonoured;
pub(crate) mod values;
pub(crate) mod volumes;

use std::path::PathBuf;

use clap::{Args, CommandFactory, FromArgMatches, Parser, Subcommand, ValueEnum};

use self::output::Output;
use self::project::{Blocks, Conversion, EnvironmentArgument, Freeze, Load, Positional, Programs};

/// Runs a Compose file on Kubernetes, with the same behaviour.
#[derive(Parser)]
#[command(name = "davit", version, after_help = examples::DAVIT)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) command: Command,
    /// How messages are printed on standard error
    #[arg(long, global = true, value_name = "FORMAT", default_value = "human", display_order = 100)]
    pub(crate) message_format: MessageFormat,
    /// Fail on warnings
    #[arg(long, global = true, display_order = 101)]
    pub(crate) strict: bool,
    /// As in Compose: whether to use colours
    #[arg(long, global = true, hide = true, value_name = "WHEN", default_value = "auto")]
    pub(crate) ansi: clap::ColorChoice,
    /// As in Compose; outside a terminal, davit always prints plain lines
    #[arg(long, global = true, hide = true, value_parser = ["auto", "tty", "plain"])]
    pub(crate) progress: Option<String>,
}

/// A shell's completion script sets this variable, and runs davit.
pub(crate) const COMPLETING: &str = "DAVIT_COMPLETE";

impl Cli {
    /// It ends the process after a wrong call, `--help`, or a completion.
    pub(crate) fn read() -> Self {
        clap_complete::CompleteEnv::with_factory(Cli::command).var(COMPLETING).complete();
        let (words, command) = leading::move_behind_command(std::env::args_os().collect());
        let matches = help::grouped(Cli::command()).try_get_matches_from(words);
        let cli = matches.and_then(|mut matches| Cli::from_arg_matches_mut(&mut matches));
        cli.unwrap_or_else(|error| unhonoured::explain(error, &command).exit())
    }
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum MessageFormat {
    Human,
    /// One JSON object a line
    Json,
}

// A doc comment on a struct of flags would take the place of its command's summary.
#[derive(Subcommand)]
#[command(defer = true)]
pub(crate) enum Command {
    /// Run a Compose project in a cluster, or bring it up to date
    #[command(after_help = examples::UP)]
    Up(deploy::Up),
    /// Show what `up` would change
    #[command(after_help = examples::DIFF)]
    Diff(deploy::Diff),
    /// Bring services up with another number of replicas
    #[command(after_help = examples::SCALE)]
    Scale(deploy::Scale),
    /// Remove a project from a cluster, and keep its volumes
    #[command(after_help = examples::DOWN)]
    Down(deploy::Down),
    /// List the revisions that `up` has recorded
    #[command(after_help = examples::HISTORY)]
    History(deploy::History),
    /// Bring back the images, configuration and objects of an earlier revision
    #[command(after_help = examples::ROLLBACK)]
    Rollback(deploy::Rollback),
    /// List the containers, and say why one is not ready
    #[command(after_help = examples::PS)]
    Ps(everyday::Ps),
    /// Print what the containers have printed
    #[command(after_help = examples::LOGS)]
    Logs(everyday::Logs),
    /// Show the use of CPU, memory and volumes
    #[command(after_help = examples::STATS)]
    Stats(on_call::Stats),
    /// List the processes in the containers
    #[command(after_help = examples::TOP)]
    Top(on_call::Rows),
    /// Show what happens to the services
    #[command(after_help = examples::EVENTS)]
    Events(on_call::Events),
    /// List the images that the containers run
    #[command(after_help = examples::IMAGES)]
    Images(on_call::Images),
    /// List the projects, environments and previews that you may see
    #[command(after_help = examples::LS)]
    Ls(on_call::Ls),
    /// Show which tags have moved, and which newer versions there are
    #[command(after_help = examples::OUTDATED)]
    Outdated(on_call::Outdated),
    /// Run a program in a service's container
    #[command(after_help = examples::EXEC)]
    Exec(everyday::Exec),
    /// Run a program in a pod of its own, with a service's configuration and volumes
    #[command(after_help = examples::RUN)]
    Run(everyday::RunOnce),
    /// Copy files between this machine and a service's container
    #[command(after_help = examples::CP)]
    Cp(everyday::Cp),
    /// Replace the pods of services, and wait until they are ready
    #[command(after_help = examples::RESTART)]
    Restart(everyday::Restart),
    /// Stop services, and keep their objects and data
    #[command(after_help = examples::STOP)]
    Stop(everyday::Stop),
    /// Stop services at once, or send them a signal
    #[command(after_help = examples::KILL)]
    Kill(everyday::Kill),
    /// Remove stopped services, and keep their volumes
    #[command(after_help = examples::RM)]
    Rm(everyday::Rm),
    /// Wait until services have ended, and exit with their code
    #[command(after_help = examples::WAIT)]
    Wait(everyday::Wait),
    /// Start stopped services, with as many replicas as they had
    #[command(after_help = examples::START)]
    Start(everyday::Start),
    /// Open the published ports on this machine
    #[command(after_help = examples::FORWARD)]
    Forward(everyday::Forward),
    /// Carry changed files to the containers, or rebuild them
    #[command(after_help = examples::WATCH)]
    Watch(everyday::Watch),
    /// List the project's volumes, and move data into and out of them
    #[command(subcommand, after_help = examples::VOLUMES)]
    Volumes(volumes::Volumes),
    /// Make, list, verify and restore the backups that `x-davit.backup` schedules
    #[command(subcommand, after_help = examples::BACKUP)]
    Backup(backup::Backup),
    /// Write davit.lock, with each image's digest and what davit needs to know of it
    #[command(after_help = examples::LOCK)]
    Lock(images::Lock),
    /// Build the images of the services that have `build`
    #[command(after_help = examples::BUILD)]
    Build(images::Build),
    /// Write Kubernetes manifests for a Compose project
    #[command(after_help = examples::CONVERT)]
    Convert(Convert),
    /// Write Kubernetes manifests for block files
    #[command(after_help = examples::RENDER)]
    Render(Render),
    /// Say what each service, volume and key becomes, and why
    #[command(after_help = examples::EXPLAIN)]
    Explain(Explain),
    /// Print the resolved project, as `docker compose config --format json` does
    #[command(after_help = examples::CONFIG)]
    Config(Config),
    /// Print the pod of each replica of the StatefulSets in a manifest
    #[command(after_help = examples::PREVIEW)]
    Preview(Preview),
    /// Print the operator's manifests, for `kubectl apply -f -`
    #[command(after_help = examples::INSTALL)]
    Install(cluster::Install),
    /// Run the webhooks and controllers
    #[command(after_help = examples::OPERATOR)]
    Operator(cluster::Operator),
    /// List, compare and clean up frozen configuration in a cluster
    #[command(after_help = examples::SNAPSHOTS)]
    Snapshots(cluster::Snapshots),
    /// Print the completions for a shell
    #[command(after_help = examples::COMPLETIONS)]
    Completions { shell: clap_complete::Shell },
    /// Print the manual page
    #[command(after_help = examples::MAN)]
    Man,
    /// Print a JSON Schema for editors
    #[command(after_help = examples::SCHEMA)]
    Schema {
        #[arg(value_name = "compose|blocks")]
        file: SchemaOf,
    },
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum SchemaOf {
    /// `x-davit` in a Compose file
    Compose,
    /// A block file
    Blocks,
}

#[derive(Args)]
pub(crate) struct Preview {
    /// Manifests, or - for standard input
    #[arg(value_name = "FILE", required = true)]
    pub(crate) files: Vec<PathBuf>,
    /// Show only the fields in which the pods differ
    #[arg(long)]
    pub(crate) diff: bool,
}

#[derive(Args)]
pub(crate) struct Convert {
    #[command(flatten)]
    pub(crate) positional: Positional,
    #[command(flatten)]
    pub(crate) output: Output,
    #[command(flatten)]
    pub(crate) conversion: Conversion,
    /// Let the volumes of bound folders start empty, and keep their content out of the manifests
    #[arg(long, help_heading = help::DATA)]
    pub(crate) no_upload: bool,
    #[command(flatten)]
    pub(crate) programs: Programs,
}

#[derive(Args)]
pub(crate) struct Config {
    #[command(flatten)]
    pub(crate) environment: EnvironmentArgument,
    #[command(flatten)]
    pub(crate) only: ConfigList,
    /// As in Compose; davit prints only JSON
    #[arg(long, hide = true, value_parser = ["json"])]
    pub(crate) format: Option<String>,
    #[command(flatten)]
    pub(crate) load: Load,
}

#[derive(Args)]
#[group(multiple = false)]
pub(crate) struct ConfigList {
    /// Only check the project
    #[arg(short, long)]
    pub(crate) quiet: bool,
    /// Print only the names of the services
    #[arg(long)]
    pub(crate) services: bool,
    /// Print only the names of the volumes
    #[arg(long)]
    pub(crate) volumes: bool,
    /// Print only the names of the networks
    #[arg(long)]
    pub(crate) networks: bool,
    /// Print only the names of the profiles
    #[arg(id = "list_profiles", long = "profiles")]
    pub(crate) profiles: bool,
    /// Print only each service's image
    #[arg(long)]
    pub(crate) images: bool,
}

#[derive(Args)]
pub(crate) struct Render {
    /// Block files, or - for standard input; later ones are laid over earlier
    #[arg(value_name = "FILE", required = true)]
    pub(crate) files: Vec<PathBuf>,
    #[command(flatten)]
    pub(crate) blocks: Blocks,
    /// What to make of the ConfigMaps and Secrets that pods read
    #[arg(long, default_value = "off")]
    pub(crate) freeze: Freeze,
    /// The namespace of the objects that name none
    #[arg(short, long, value_parser = namespace)]
    pub(crate) namespace: Option<String>,
    #[command(flatten)]
    pub(crate) output: Output,
    /// Print the file and line that gave each field of this object its value
    #[arg(long, value_name = "KIND/NAME")]
    pub(crate) explain: Option<String>,
}

#[derive(Args)]
pub(crate) struct Explain {
    #[command(flatten)]
    pub(crate) positional: Positional,
    #[command(flatten)]
    pub(crate) conversion: Conversion,
    /// In words, or as a diagram
    #[arg(long, default_value = "text")]
    pub(crate) format: ExplainFormat,
    /// Print the file and line that gave each field of this object its value
    #[arg(long, value_name = "KIND/NAME", conflicts_with = "format")]
    pub(crate) object: Option<String>,
    /// List every label, or how far each Compose key is carried over, in Markdown; needs no project
    #[arg(long = "reference", value_name = "PAGE")]
    pub(crate) page: Option<Page>,
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Page {
    Labels,
    Keys,
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum ExplainFormat {
    Text,
    Mermaid,
}

fn namespace(text: &str) -> Result<String, &'static str> {
    let is_legal = davit_object::names::is_dns_label(text);
    is_legal.then(|| text.to_owned()).ok_or("a namespace has at most 63 lower-case letters, digits and `-`")
}

fn image(text: &str) -> Result<String, &'static str> {
    let is_legal = davit_object::names::is_image(text);
    is_legal.then(|| text.to_owned()).ok_or("this is not the name of an image; is a variable in it empty?")
}
