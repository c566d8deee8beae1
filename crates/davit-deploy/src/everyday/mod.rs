//! Compose's everyday commands. They work on what runs, whether `up` has deployed it or `convert` and another tool.
//!
//! ```text
//! Release + Deployed ─ Member: a service, with its workload and pods
//!     ├ ps, logs, forward       only look
//!     ├ exec, cp, watch         run programs in its containers; the last two through a Shell
//!     ├ run                     makes one more pod like its own
//!     └ restart, stop, start    change its workload
//! ```

mod attach;
mod copy;
mod exec;
mod forward;
mod lifecycle;
mod logs;
mod members;
mod ps;
mod reason;
mod run;
mod shell;
mod watch;

use std::io;

use davit_cluster::{Collection, Input, Mirror, Output, stop_signal, terminal_signal};
use davit_document::Text;
use davit_object::Release;
use davit_object::kinds::{EVENT, PERSISTENT_VOLUME_CLAIM, POD, REPLICA_SET};
use futures::future::LocalBoxFuture;
use futures::stream::LocalBoxStream;

pub use self::attach::Attachment;
pub use self::copy::CopyOptions;
pub use self::exec::ExecOptions;
pub use self::forward::ForwardOptions;
pub use self::logs::LogOptions;
pub use self::ps::ContainerRow;
pub use self::run::{Lacking, RunOptions};
pub use self::watch::Rebuild;
use crate::application::{Scope, cannot_start};
use crate::deployed::WORKLOAD_KINDS;
use crate::{Application, Stop};

/// davit's own standard streams.
pub trait Streams {
    /// With `has_terminal`, the terminal is in raw mode until the stream is dropped.
    fn input(&self, has_terminal: bool) -> LocalBoxStream<'static, Input>;

    fn write(&self, output: Output) -> LocalBoxFuture<'_, io::Result<()>>;
}

/// An application that runs. Each command is one blocking call.
pub struct Running<'a> {
    pub application: &'a Application<'a>,
    /// It gives the names of the services. What runs may have been converted with other flags.
    pub release: Release,
    pub helper_image: Text,
    pub streams: &'a dyn Streams,
}

impl<'a> Running<'a> {
    fn scope(&self) -> &'a Scope<'a> {
        &self.application.scope
    }

    fn pods(&self) -> Collection<'a> {
        self.scope().api.of(POD, self.scope().namespace())
    }

    fn block_on<T>(&self, work: impl Future<Output = T>) -> T {
        self.application.runtime.block_on(work)
    }

    /// Of all that tells why a pod is not ready.
    async fn mirror(&self) -> Result<Mirror, Stop> {
        let kinds = WORKLOAD_KINDS.into_iter().chain([REPLICA_SET, POD, EVENT, PERSISTENT_VOLUME_CLAIM]);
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
