//! The commands that run a project in a cluster.

use clap::{Args, ValueEnum};

use super::cluster::Access;
use super::complete::services;
use super::everyday::LogStyle;
use super::help::{DATA, IMAGES, PREVIEWS, PROJECT};
use super::images::Registries;
use super::project::{Conversion, Programs};

// The flags that all of them take, so that a script can pass the same ones to each.
#[derive(Args, Clone)]
pub(crate) struct Target {
    #[command(flatten, next_help_heading = "Cluster")]
    pub(crate) access: Access,
    #[command(flatten, next_help_heading = PROJECT)]
    pub(crate) conversion: Conversion,
    #[command(flatten)]
    pub(crate) programs: Programs,
    #[command(flatten, next_help_heading = IMAGES)]
    pub(crate) registries: Registries,
}

#[derive(Args, Default)]
pub(crate) struct Services {
    /// Only these services and their dependencies; nothing is pruned
    #[arg(value_name = "SERVICE", add = services())]
    pub(crate) names: Vec<String>,
    /// The number of replicas for a service, in place of the Compose file's
    #[arg(long = "scale", value_name = "SERVICE=N", value_parser = scale)]
    pub(crate) scales: Vec<(String, i64)>,
    /// Leave alone the services that these depend on
    #[arg(long)]
    pub(crate) no_deps: bool,
}

impl Services {
    pub(crate) fn named(names: &[String]) -> Self {
        Services { names: names.to_vec(), ..Services::default() }
    }
}

#[derive(Args, Default)]
pub(crate) struct Rollout {
    /// Return once all is applied; what other services depend on is still waited for
    #[arg(long)]
    pub(crate) no_wait: bool,
    /// Fail if not all is ready by then [default: ten minutes for each service, and no limit for a Job that runs]
    #[arg(long, value_name = "SECONDS")]
    pub(crate) wait_timeout: Option<u64>,
    /// Go on although data has to be copied or moved, or a container will see other data
    #[arg(long, help_heading = DATA)]
    pub(crate) accept_changes: bool,
    /// Answer yes to each question
    #[arg(short, long)]
    pub(crate) yes: bool,
}

#[derive(Args)]
pub(crate) struct Up {
    #[command(flatten)]
    pub(crate) services: Services,
    /// Return once all is ready, and neither follow the logs nor forward the ports
    #[arg(short, long, visible_alias = "wait", overrides_with = "detach")]
    pub(crate) detach: bool,
    #[command(flatten)]
    pub(crate) rollout: Rollout,
    /// Give the services new pods, and run their Jobs again, even if nothing has changed
    #[arg(long, help_heading = "Restarts")]
    pub(crate) force_recreate: bool,
    /// Do that for the services that they depend on
    #[arg(long, help_heading = "Restarts")]
    pub(crate) always_recreate_deps: bool,
    /// Like --force-recreate, and start their anonymous volumes afresh; the old data stays in the PVC
    #[arg(short = 'V', long, help_heading = DATA)]
    pub(crate) renew_anon_volumes: bool,
    /// Build nothing: use the images that run, or those that `image` names
    #[arg(long, help_heading = IMAGES)]
    pub(crate) no_build: bool,
    /// As in Compose; davit always builds, and an unchanged build restarts nothing
    #[arg(long, hide = true, conflicts_with = "no_build")]
    pub(crate) build: bool,
    /// Copy no bound folder's content into its volume
    #[arg(long, help_heading = DATA)]
    pub(crate) no_upload: bool,
    /// After a failure, bring back the last revision that succeeded
    #[arg(long)]
    pub(crate) rollback_on_failure: bool,
    /// Go on although the project runs with another environment, and give it this one
    #[arg(long, help_heading = PROJECT)]
    pub(crate) change_environment: bool,
    /// As in Compose; they change nothing here
    #[arg(long, hide = true, aliases = ["quiet-build", "attach-dependencies"], overrides_with = "quiet_pull")]
    pub(crate) quiet_pull: bool,
    /// As in Compose; davit has no menu
    #[arg(long, hide = true, num_args = 0..=1, require_equals = true)]
    pub(crate) menu: Option<Option<bool>>,
    /// As in Compose; davit always removes the services that are no longer in the file
    #[arg(long, hide = true)]
    pub(crate) remove_orphans: bool,
    #[command(flatten, next_help_heading = PREVIEWS)]
    pub(crate) preview: PreviewFlags,
    #[command(flatten, next_help_heading = "Without -d")]
    pub(crate) attached: Attached,
    #[command(flatten)]
    pub(crate) target: Target,
}

#[derive(Args)]
pub(crate) struct PreviewFlags {
    /// Start a new preview with a copy of the data of the main copy, or of another preview
    #[arg(long, value_name = "main|REF")]
    pub(crate) data_from: Option<String>,
    /// The namespace of that copy [default: the one in which davit finds it]
    #[arg(long, value_name = "NAMESPACE", requires = "data_from", value_parser = super::namespace)]
    pub(crate) data_namespace: Option<String>,
    /// Let `down --expired` remove the preview and its data after this time, such as 3d or 12h
    #[arg(long, value_name = "DURATION", value_parser = super::values::end)]
    pub(crate) expires: Option<jiff::Timestamp>,
}

#[derive(Args)]
pub(crate) struct Attached {
    /// Also do what `davit watch` does
    #[arg(short, long, conflicts_with_all = ["detach", "no_wait", "no_build"])]
    pub(crate) watch: bool,
    /// Stop all services when one ends, and exit with its code
    #[arg(long, conflicts_with_all = ["detach", "no_wait", "watch"])]
    pub(crate) abort_on_container_exit: bool,
    /// Likewise, but only when one fails
    #[arg(long, conflicts_with_all = ["detach", "no_wait", "watch", "abort_on_container_exit"])]
    pub(crate) abort_on_container_failure: bool,
    /// Like --abort-on-container-exit, but exit with the code of this service
    #[arg(long, value_name = "SERVICE", add = services(), conflicts_with_all = ["detach", "no_wait", "watch"])]
    pub(crate) exit_code_from: Option<String>,
    /// Show only this service's log
    #[arg(long, value_name = "SERVICE", add = services())]
    pub(crate) attach: Vec<String>,
    /// Do not show this service's log
    #[arg(long, value_name = "SERVICE", add = services())]
    pub(crate) no_attach: Vec<String>,
    /// Forward no ports
    #[arg(long)]
    pub(crate) no_forward: bool,
    /// Print each line's time
    #[arg(long)]
    pub(crate) timestamps: bool,
    #[command(flatten)]
    pub(crate) style: LogStyle,
}

#[derive(Args)]
pub(crate) struct Scale {
    /// A service and its number of replicas
    #[arg(value_name = "SERVICE=N", required = true, value_parser = scale)]
    pub(crate) scales: Vec<(String, i64)>,
    /// Leave alone the services that these depend on
    #[arg(long)]
    pub(crate) no_deps: bool,
    #[command(flatten)]
    pub(crate) rollout: Rollout,
    #[command(flatten)]
    pub(crate) target: Target,
}

#[derive(Args)]
pub(crate) struct Diff {
    #[command(flatten)]
    pub(crate) services: Services,
    /// Exit with 3 if anything would change
    #[arg(long)]
    pub(crate) exit_code: bool,
    #[command(flatten)]
    pub(crate) target: Target,
}

#[derive(Args)]
pub(crate) struct Down {
    /// Only these services
    #[arg(value_name = "SERVICE", add = services())]
    pub(crate) services: Vec<String>,
    /// Also delete the project's volumes, with their data
    #[arg(short, long)]
    pub(crate) volumes: bool,
    /// How long a container has to stop, in place of its `stop_grace_period`
    #[arg(short, long, value_name = "SECONDS")]
    pub(crate) timeout: Option<u32>,
    /// Remove the previews whose `--expires` has passed, with their data, and nothing else
    #[arg(long, conflicts_with = "services")]
    pub(crate) expired: bool,
    /// Answer yes to each question
    #[arg(short, long)]
    pub(crate) yes: bool,
    /// Show what would be done, and change nothing
    #[arg(long)]
    pub(crate) dry_run: bool,
    /// As in Compose; davit always removes the services that are no longer in the file
    #[arg(long, hide = true)]
    pub(crate) remove_orphans: bool,
    #[command(flatten)]
    pub(crate) target: Target,
}

#[derive(Args)]
pub(crate) struct History {
    /// How the list is printed
    #[arg(long, default_value = "table")]
    pub(crate) format: ListFormat,
    #[command(flatten)]
    pub(crate) target: Target,
}

#[derive(Args)]
pub(crate) struct List {
    /// How the list is printed
    #[arg(long, default_value = "table")]
    pub(crate) format: ListFormat,
    #[command(flatten)]
    pub(crate) target: Target,
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum ListFormat {
    Table,
    /// One JSON object a line
    Json,
}

#[derive(Args)]
pub(crate) struct Rollback {
    /// Its number in `davit history` [default: the last that succeeded before the current one]
    pub(crate) revision: Option<u32>,
    /// Show what would be done, and change nothing
    #[arg(long)]
    pub(crate) dry_run: bool,
    #[command(flatten)]
    pub(crate) rollout: Rollout,
    #[command(flatten)]
    pub(crate) target: Target,
}

fn scale(text: &str) -> Result<(String, i64), String> {
    let most = i64::from(davit_document::limits::REPLICAS);
    let parsed = text.split_once('=').and_then(|(service, count)| Some((service.to_owned(), count.parse().ok()?)));
    parsed
        .filter(|(_, count)| (0..=most).contains(count))
        .ok_or_else(|| format!("write it as SERVICE=N, with N from 0 to {most}"))
}
