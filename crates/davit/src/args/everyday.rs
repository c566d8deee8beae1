//! The commands that work on what runs.

use std::net::IpAddr;
use std::path::PathBuf;

use clap::{Args, ValueEnum};
use davit_everyday::ExtraMount;
use davit_object::release::Port;
use jiff::Timestamp;

use super::complete::services;
use super::deploy::Target;
use super::template::PsFormat;
use super::values;

#[derive(Args)]
pub(crate) struct Named {
    /// Only these services
    #[arg(value_name = "SERVICE", add = services())]
    pub(crate) services: Vec<String>,
}

#[derive(Args)]
pub(crate) struct Ps {
    #[command(flatten)]
    pub(crate) named: Named,
    /// Also show finished Jobs, stopped services and the pods of `run`
    #[arg(short, long)]
    pub(crate) all: bool,
    /// `table`, `json`, or a template such as '{{.Service}} {{.State}}'
    #[arg(long, default_value = "table", value_parser = PsFormat::parse)]
    pub(crate) format: PsFormat,
    /// Print only the names of the pods
    #[arg(short, long)]
    pub(crate) quiet: bool,
    /// Print only the names of the services
    #[arg(long = "services", conflicts_with = "quiet")]
    pub(crate) only_services: bool,
    /// Only the containers in this state
    #[arg(long, value_name = "STATE", value_parser = values::state)]
    pub(crate) status: Vec<String>,
    /// The same as --status
    #[arg(long, value_name = "status=STATE", value_parser = values::filter)]
    pub(crate) filter: Vec<String>,
    /// As in Compose; davit cuts nothing short
    #[arg(long, hide = true)]
    pub(crate) no_trunc: bool,
    /// As in Compose; davit always shows the services that are no longer in the file
    #[arg(long, hide = true)]
    pub(crate) orphans: bool,
    #[command(flatten)]
    pub(crate) target: Target,
}

#[derive(Args)]
pub(crate) struct LogStyle {
    /// Use no colours
    #[arg(long)]
    pub(crate) no_color: bool,
    /// Leave out the container's name before each line
    #[arg(long)]
    pub(crate) no_log_prefix: bool,
}

#[derive(Args)]
#[command(mut_arg("files", |files| files.short(None)))]
pub(crate) struct Logs {
    #[command(flatten)]
    pub(crate) named: Named,
    /// Go on printing, also for containers that restart and for new pods
    #[arg(short, long)]
    pub(crate) follow: bool,
    /// Only this many of each container's last lines
    #[arg(long, value_name = "N|all", default_value = "all", allow_negative_numbers = true, value_parser = values::tail)]
    pub(crate) tail: values::Tail,
    /// Only lines from this time on, such as 42m or 2026-01-02T13:23:37Z
    #[arg(long, value_name = "TIME", value_parser = values::time)]
    pub(crate) since: Option<Timestamp>,
    /// Only lines up to this time
    #[arg(long, value_name = "TIME", value_parser = values::time, conflicts_with = "follow")]
    pub(crate) until: Option<Timestamp>,
    /// Print each line's time
    #[arg(short, long)]
    pub(crate) timestamps: bool,
    /// Only this replica, counted from 1
    #[arg(long, value_name = "N", requires = "services")]
    pub(crate) index: Option<usize>,
    /// Also show the pods of `run`
    #[arg(short, long)]
    pub(crate) all: bool,
    #[command(flatten)]
    pub(crate) style: LogStyle,
    #[command(flatten)]
    pub(crate) target: Target,
}

// What `exec` and `run` have in common.
#[derive(Args)]
pub(crate) struct Program {
    /// Start it in the background
    #[arg(short, long)]
    pub(crate) detach: bool,
    /// Set a variable; without a value, to the one that it has here or in `.env`
    #[arg(short, long = "env", value_name = "NAME[=VALUE]")]
    pub(crate) environment_variables: Vec<String>,
    /// Its working folder
    #[arg(short, long, value_name = "FOLDER")]
    pub(crate) workdir: Option<String>,
    /// Give it pipes in place of a terminal [default: unless standard input and output are terminals]
    #[arg(short = 'T', long, alias = "no-TTY", value_name = "BOOL", action = clap::ArgAction::Set)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(default_value_t = false, hide_default_value = true, hide_possible_values = true)]
    pub(crate) no_tty: bool,
    /// As in Compose, where it is the default too
    #[arg(short, long, hide = true, default_value_t = true, action = clap::ArgAction::Set)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub(crate) tty: bool,
    /// Whether it gets standard input
    #[arg(short, long, value_name = "BOOL", default_value_t = true, action = clap::ArgAction::Set)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub(crate) interactive: bool,
}

#[derive(Args)]
pub(crate) struct Exec {
    /// The service, and the program with its arguments
    #[arg(value_names = ["SERVICE", "COMMAND"], required = true, num_args = 2.., trailing_var_arg = true, add = services())]
    pub(crate) words: Vec<String>,
    #[command(flatten)]
    pub(crate) program: Program,
    /// The replica, counted from 1 [default: the first that runs]
    #[arg(long, value_name = "N")]
    pub(crate) index: Option<usize>,
    #[command(flatten)]
    pub(crate) target: Target,
}

#[derive(Args)]
#[command(mut_arg("project_name", |name| name.short(None)))]
pub(crate) struct RunOnce {
    /// The service, and a program with its arguments in place of the service's command
    #[arg(value_name = "SERVICE [COMMAND]", required = true, trailing_var_arg = true, add = services())]
    pub(crate) words: Vec<String>,
    #[command(flatten)]
    pub(crate) program: Program,
    /// Delete the pod when it has ended; with -d, the next `run` or `down` does that
    #[arg(long = "rm")]
    pub(crate) removes: bool,
    /// Do not start the services that it depends on
    #[arg(long)]
    pub(crate) no_deps: bool,
    /// Build the image first [default: if it has never been built, or the service binds its source code]
    #[arg(long)]
    pub(crate) build: bool,
    /// Use the image and the settings that are deployed, and not the files as they are now
    #[arg(long, conflicts_with = "build")]
    pub(crate) as_deployed: bool,
    /// Set the variables of this file
    #[arg(long, value_name = "FILE")]
    pub(crate) env_from_file: Vec<PathBuf>,
    /// Mount a file or folder of this machine, or one of the project's volumes
    #[arg(short, long = "volume", alias = "volumes", value_name = "SOURCE:PATH[:ro]", value_parser = values::mount)]
    pub(crate) volumes: Vec<ExtraMount>,
    /// Let the service's names lead to this pod too
    #[arg(long)]
    pub(crate) use_aliases: bool,
    /// In place of the image's entrypoint
    #[arg(long, value_name = "COMMAND", value_parser = values::command)]
    pub(crate) entrypoint: Option<values::Words>,
    /// The user and group, as numbers
    #[arg(short, long, value_name = "UID[:GID]", value_parser = values::user)]
    pub(crate) user: Option<(i64, Option<i64>)>,
    /// The pod's name, by which other services can reach it
    #[arg(long, value_parser = values::pod_name)]
    pub(crate) name: Option<String>,
    /// Give the pod a label
    #[arg(short, long = "label", alias = "labels", value_name = "KEY=VALUE")]
    pub(crate) labels: Vec<String>,
    /// Add a Linux capability
    #[arg(long, value_name = "NAME")]
    pub(crate) cap_add: Vec<String>,
    /// Drop a Linux capability
    #[arg(long, value_name = "NAME")]
    pub(crate) cap_drop: Vec<String>,
    /// When the node pulls the image
    #[arg(long)]
    pub(crate) pull: Option<Pull>,
    /// Forward a port of this machine to it
    #[arg(short, long, value_name = "[LOCAL:]PORT", value_parser = values::port, conflicts_with = "detach")]
    pub(crate) publish: Vec<Port>,
    /// Forward the service's published ports to it
    #[arg(short = 'P', long, conflicts_with_all = ["detach", "publish"])]
    pub(crate) service_ports: bool,
    /// Answer yes to each question
    #[arg(short, long)]
    pub(crate) yes: bool,
    /// As in Compose; they change nothing here
    #[arg(long, hide = true, aliases = ["quiet-build", "remove-orphans"], overrides_with = "quiet_pull")]
    pub(crate) quiet_pull: bool,
    #[command(flatten)]
    pub(crate) target: Target,
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Pull {
    Always,
    Missing,
    Never,
}

#[derive(Args)]
pub(crate) struct Cp {
    /// SERVICE:PATH, a path on this machine, or - for a tar stream
    pub(crate) source: String,
    /// Likewise; one of the two is in a service
    pub(crate) destination: String,
    /// Keep the files' owners
    #[arg(short, long)]
    pub(crate) archive: bool,
    /// If the source is a symbolic link, copy what it leads to
    #[arg(short = 'L', long)]
    pub(crate) follow_link: bool,
    /// The replica, counted from 1 [default: into each, and out of the first]
    #[arg(long, value_name = "N")]
    pub(crate) index: Option<usize>,
    #[command(flatten)]
    pub(crate) target: Target,
}

#[derive(Args)]
pub(crate) struct Stop {
    #[command(flatten)]
    pub(crate) named: Named,
    /// How long a container has to stop, in place of its `stop_grace_period`
    #[arg(short, long, value_name = "SECONDS")]
    pub(crate) timeout: Option<u32>,
    /// Answer yes to each question
    #[arg(short, long)]
    pub(crate) yes: bool,
    #[command(flatten)]
    pub(crate) target: Target,
}

#[derive(Args)]
pub(crate) struct Kill {
    #[command(flatten)]
    pub(crate) named: Named,
    /// SIGKILL and SIGTERM stop the services; any other signal is only sent
    #[arg(short, long, default_value = "SIGKILL", value_parser = values::signal)]
    pub(crate) signal: String,
    /// Answer yes to each question
    #[arg(short, long)]
    pub(crate) yes: bool,
    /// As in Compose; it changes nothing here
    #[arg(long, hide = true)]
    pub(crate) remove_orphans: bool,
    #[command(flatten)]
    pub(crate) target: Target,
}

#[derive(Args)]
#[command(mut_arg("files", |files| files.short(None)))]
pub(crate) struct Rm {
    #[command(flatten)]
    pub(crate) named: Named,
    /// Also those that run
    #[arg(short, long)]
    pub(crate) stop: bool,
    /// As in Compose; davit does not ask, since the volumes stay
    #[arg(short, long, hide = true)]
    pub(crate) force: bool,
    /// Answer yes to each question
    #[arg(short, long)]
    pub(crate) yes: bool,
    #[command(flatten)]
    pub(crate) target: Target,
}

#[derive(Args)]
pub(crate) struct Wait {
    /// The services to wait for
    #[arg(value_name = "SERVICE", required = true, add = services())]
    pub(crate) services: Vec<String>,
    /// Then do what `davit down` does
    #[arg(long)]
    pub(crate) down_project: bool,
    #[command(flatten)]
    pub(crate) target: Target,
}

#[derive(Args)]
pub(crate) struct Restart {
    /// Leave alone the services whose `depends_on` has `restart: true`
    #[arg(long)]
    pub(crate) no_deps: bool,
    #[command(flatten)]
    pub(crate) stop: Stop,
}

#[derive(Args)]
pub(crate) struct Start {
    #[command(flatten)]
    pub(crate) named: Named,
    /// As in Compose; davit always waits until they are ready
    #[arg(long, hide = true)]
    pub(crate) wait: bool,
    /// Fail if they are not ready by then
    #[arg(long, value_name = "SECONDS")]
    pub(crate) wait_timeout: Option<u64>,
    #[command(flatten)]
    pub(crate) target: Target,
}

#[derive(Args)]
pub(crate) struct Forward {
    #[command(flatten)]
    pub(crate) named: Named,
    /// The address of this machine to listen on, such as 0.0.0.0 [default: the loopback addresses]
    #[arg(long = "address", value_name = "IP", value_delimiter = ',')]
    pub(crate) addresses: Vec<IpAddr>,
    /// Forward this in place of the service's published ports
    #[arg(long, value_name = "[LOCAL:]PORT", value_parser = values::port, requires = "services")]
    pub(crate) publish: Vec<Port>,
    #[command(flatten)]
    pub(crate) target: Target,
}

#[derive(Args)]
pub(crate) struct Watch {
    #[command(flatten)]
    pub(crate) named: Named,
    /// Do not run `up` first
    #[arg(long)]
    pub(crate) no_up: bool,
    /// Forward no ports
    #[arg(long)]
    pub(crate) no_forward: bool,
    /// Answer yes to each question
    #[arg(short, long)]
    pub(crate) yes: bool,
    #[command(flatten)]
    pub(crate) target: Target,
}
