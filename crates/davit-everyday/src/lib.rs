//! Compose's everyday commands. They work on what runs, whether `up` has deployed it or `convert` and another tool.
//!
//! ```text
//! Release + ClusterState ─ Member: a service, with its workload and pods
//!     ├ ps, logs, events, images, wait, forward   only look
//!     ├ stats, top, exec, kill, cp, watch         run programs in its containers; the last two through a Shell
//!     └ run                                       makes one more pod like its own
//! ```
//!
//! Where one of them changes an object, it hands a plan to the executor.
//!
//! This crate is a part of the `davit` binary; its items are public for davit's other crates.

mod attach;
mod copy;
mod ends;
mod events;
mod exec;
mod forward;
mod images;
mod inside;
mod kill;
mod last_exit;
mod logs;
mod ps;
mod reason;
mod run;
mod shell;
mod stats;
mod top;
mod watch;

use std::io;

use davit_cluster::{Collection, Input, Interactive, Mirror, Output, stop_signal, terminal_signal};
use davit_deploy::{Application, Lifecycle, Scope, Stop, cannot_start};
use davit_document::Text;
use davit_object::marks::STOPPED;
use davit_object::{Object, Release, kinds};
use davit_plan::objects::claims::volume_name;
use davit_plan::objects::status::has_ended;
use davit_plan::state::{Member, Members};
use davit_plan::{ClusterState, Operation, Plan, health};
use futures::future::LocalBoxFuture;
use futures::stream::LocalBoxStream;

pub use self::attach::{Abort, Attachment};
pub use self::copy::CopyOptions;
pub use self::events::Happening;
pub use self::exec::ExecOptions;
pub use self::forward::ForwardOptions;
pub use self::images::ImageRow;
pub use self::last_exit::Exit;
pub use self::logs::LogOptions;
pub use self::ps::ContainerRow;
pub use self::run::{ExtraMount, Lacking, LentFolders, MountSource, RunOptions};
pub use self::stats::{StatsRow, Usage};
pub use self::top::ProcessRow;
pub use self::watch::Rebuild;

/// davit's own standard streams.
pub trait Streams {
    /// With `has_terminal`, the terminal is in raw mode until the stream is dropped.
    fn input(&self, has_terminal: bool) -> LocalBoxStream<'static, Input>;

    fn write(&self, output: Output) -> LocalBoxFuture<'_, io::Result<()>>;
}

/// Gives the `ENTRYPOINT` and the `CMD` of an image.
pub type LookUp<'a> = dyn Fn(&str) -> Option<[Vec<Text>; 2]> + Sync + 'a;

/// An application that runs. Each command is one blocking call.
pub struct Running<'a> {
    pub application: &'a Application<'a>,
    /// It gives the names of the services. What runs may have been converted with other flags.
    pub release: Release,
    /// The objects of the revision that runs, whose passwords may be others than those of this checkout.
    pub recorded: Vec<Object>,
    pub helper_image: Text,
    pub streams: &'a dyn Streams,
}

impl<'a> Running<'a> {
    /// Stops, starts or restarts the `named` services, or else all. With `is_confirmed`, it asks nothing.
    pub fn change(&self, named: &[String], change: Lifecycle, is_confirmed: bool) -> Result<(), Stop> {
        self.block_on(self.application.lifecycle((&self.release, &self.helper_image), named, change, is_confirmed))
    }

    /// Of the `named` services, or else of all: those that `up` has deployed with a copy of a folder of this machine.
    pub fn with_bound_folders(&self, named: &[String]) -> Result<Vec<String>, Stop> {
        let volumes = self.release.volumes.iter().filter(|volume| volume.bind().is_some_and(|bind| bind.has_content));
        let claims = Vec::from_iter(volumes.flat_map(|volume| &volume.claims));
        let members = if claims.is_empty() { Vec::new() } else { self.block_on(self.members(named))?.list };
        let has_one = |Member { workload, service, .. }: &&Member| {
            service.is_some()
                && workload.is_from_server()
                && self.scope().identity.controls(workload)
                && claims.iter().any(|claim| volume_name(workload, claim).is_some())
        };
        Ok(members.iter().filter(has_one).map(|member| member.name.to_string()).collect())
    }

    /// Of the `named` services, or else of the active ones: those that are stopped or have ended, or `with_running` all.
    pub fn removable(&self, named: &[String], with_running: bool) -> Result<Vec<String>, Stop> {
        let is_due = |member @ Member { name, workload, .. }: &&Member| {
            let is_meant =
                if named.is_empty() { member.service.is_some() } else { named.iter().any(|own| name == own) };
            // One that is paused is about to start again.
            let is_over = workload.annotation(STOPPED).is_some() || has_ended(workload);
            is_meant && member.is_deployed() && (with_running || is_over)
        };
        Ok(self
            .block_on(self.all_members())?
            .list
            .iter()
            .filter(is_due)
            .map(|member| member.name.to_string())
            .collect())
    }

    fn scope(&self) -> &'a Scope<'a> {
        self.application.scope()
    }

    fn pods(&self) -> Collection<'a, Interactive> {
        self.application.pods()
    }

    fn block_on<T>(&self, work: impl Future<Output = T>) -> T {
        self.application.block_on(work)
    }

    /// Also those that are not deployed.
    async fn all_members(&self) -> Result<Members<'_>, Stop> {
        Ok(Members::all(&self.scope().identity, &self.release, self.scope().read_running().await?)?)
    }

    /// The `named` ones, or else all. It fails if nothing of the application runs.
    async fn members(&self, named: &[impl AsRef<str>]) -> Result<Members<'_>, Stop> {
        Ok(self.all_members().await?.named(&self.scope().identity, named)?)
    }

    /// The service's container, and the pods in which it runs: that of `index`, or else all.
    async fn running_pods(&self, service: &str, index: Option<usize>) -> Result<(Text, Vec<Object>), Stop> {
        Ok(self.members(&[service]).await?.running_pods(index)?)
    }

    /// The workload of `member` as the release has it.
    fn converted(&self, member: &Member) -> Option<&Object> {
        let id = &member.service?.workload;
        self.release.objects.iter().find(|object| object.name() == id.name && object.kind() == id.kind)
    }

    /// Returns the objects that they have written.
    async fn carry_out(&self, operations: impl IntoIterator<Item = Operation>) -> Result<Vec<Object>, Stop> {
        Ok(self.application.carry_out(&ClusterState::default(), &Plan::of(operations)).await?.into_values().collect())
    }

    /// Of all that tells why a pod is not ready.
    async fn mirror(&self) -> Result<Mirror, Stop> {
        let kinds = kinds::WORKLOADS.into_iter().chain(health::KINDS);
        let mut mirror = Mirror::new(&self.scope().api, self.scope().namespace(), kinds);
        mirror.complete().await?;
        Ok(mirror)
    }
}

/// A signal ends `work` with [`Stop::Interrupted`], so that all is dropped in order.
async fn until_signal<T>(has_terminal: bool, work: impl Future<Output = Result<T, Stop>>) -> Result<T, Stop> {
    let stop = stop_signal().map_err(cannot_start)?;
    let of_terminal = has_terminal.then(terminal_signal).transpose().map_err(cannot_start)?;
    tokio::select! {
        outcome = work => outcome,
        () = stop => Err(Stop::Interrupted),
        Some(()) = futures::future::OptionFuture::from(of_terminal) => Err(Stop::Interrupted),
    }
}

/// Whether the reader of davit's output has seen enough, as `head` does.
fn is_closed_output(error: &davit_cluster::Error) -> bool {
    matches!(error, davit_cluster::Error::Output(cause) if cause.kind() == io::ErrorKind::BrokenPipe)
}
