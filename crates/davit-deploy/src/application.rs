//! The commands, each as one blocking call.

use davit_cluster::{Access, Api, stop_signal};
use davit_document::{Code, Diagnostic, Node, Text};
use davit_object::Release;
use tokio::runtime::Runtime;

use crate::lock::Lock;
use crate::revision::{History, Revision};
use crate::{
    Console, DownOptions, Event, Identity, MANAGER, Stop, Summary, UpOptions, diff, down, namespace, rollback, up,
};

/// Where the user wants an application.
pub struct Destination {
    pub access: Access,
    /// From the command line.
    pub namespace: Option<Text>,
    /// From the Compose file.
    pub project_namespace: Option<Text>,
}

/// A project in a cluster.
pub struct Application<'a> {
    runtime: Runtime,
    scope: Scope<'a>,
}

/// What each part of a run needs.
pub(crate) struct Scope<'a> {
    pub(crate) api: Api,
    pub(crate) identity: Identity,
    pub(crate) console: &'a dyn Console,
    /// Whether the command line names the namespace.
    pub(crate) is_namespace_given: bool,
}

impl Scope<'_> {
    pub(crate) fn namespace(&self) -> &str {
        &self.identity.namespace
    }

    pub(crate) fn step(&self, text: impl Into<String>) {
        self.console.event(Event::Step(text.into()));
    }

    pub(crate) fn show_warnings(&self) {
        for text in self.api.take_warnings() {
            self.console.message(Diagnostic::warning(Code::ServerWarning, format!("the API server warns: {text}")));
        }
    }

    /// Does `work` while no other run of this application does any.
    async fn in_turn<T>(&self, work: impl Future<Output = Result<T, Stop>>) -> Result<T, Stop> {
        let signal = stop_signal().map_err(cannot_start)?;
        let mut signal = std::pin::pin!(signal);
        let mut lock = tokio::select! {
            lock = Lock::acquire(self) => lock?,
            () = &mut signal => return Err(Stop::Interrupted),
        };
        let outcome = tokio::select! {
            outcome = work => outcome,
            lost = lock.keep() => Err(lost),
            () = &mut signal => Err(Stop::Interrupted),
        };
        lock.release().await;
        self.show_warnings();
        outcome
    }
}

impl<'a> Application<'a> {
    pub fn connect(destination: Destination, mut identity: Identity, console: &'a dyn Console) -> Result<Self, Stop> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(cannot_start)?;
        let api = runtime.block_on(Api::connect(&destination.access, MANAGER))?.for_command();
        let is_namespace_given = destination.namespace.is_some();
        let named =
            destination.namespace.or(destination.project_namespace).or(api.context.namespace.as_ref().map(Text::from));
        identity.namespace = named.unwrap_or_else(|| identity.usual_namespace());
        let (context, server) = (api.context.name.clone(), api.context.server.clone());
        console.event(Event::Target { context, server, namespace: identity.namespace.clone() });
        runtime.block_on(api.check())?;
        Ok(Application { runtime, scope: Scope { api, identity, console, is_namespace_given } })
    }

    pub fn up(&self, release: Release, options: &UpOptions) -> Result<(), Stop> {
        self.runtime.block_on(async {
            let (release, catalog) = up::prepare(&self.scope, release, options).await?;
            if !namespace::exists(&self.scope).await? {
                namespace::check_elsewhere(&self.scope, &release).await?;
                namespace::create(&self.scope).await?;
            }
            self.scope.in_turn(up::up(&self.scope, release, catalog, options)).await
        })
    }

    /// What `up` would do. It is empty if nothing would change.
    pub fn diff(&self, release: Release, options: &UpOptions) -> Result<String, Stop> {
        let outcome = self.runtime.block_on(diff::diff(&self.scope, release, options));
        self.scope.show_warnings();
        outcome
    }

    /// Without a number, to the last revision that succeeded before the current one.
    pub fn rollback(&self, number: Option<u32>, options: &UpOptions) -> Result<(), Stop> {
        self.runtime.block_on(async {
            match namespace::exists(&self.scope).await? {
                true => self.scope.in_turn(rollback::rollback(&self.scope, number, options)).await,
                false => Err(History::none_recorded(&self.scope.identity).into()),
            }
        })
    }

    pub fn down(&self, options: &DownOptions) -> Result<(), Stop> {
        self.runtime.block_on(async {
            if namespace::exists(&self.scope).await? {
                return self.scope.in_turn(down::down(&self.scope, options)).await;
            }
            down::report_nothing(&self.scope);
            Ok(())
        })
    }

    /// What the revision that runs knew of its images. Null if none runs.
    pub fn running_lock(&self) -> Result<Node, Stop> {
        if !self.runtime.block_on(namespace::exists(&self.scope))? {
            return Ok(Node::default());
        }
        let history = self.runtime.block_on(History::read(&self.scope))?;
        // A damaged revision must not stand in the way of the next one.
        let release =
            history.last(Revision::has_run).or(history.latest()).and_then(|revision| history.open(revision).ok());
        Ok(release.unwrap_or_default().lock)
    }

    /// The platform of most nodes, as `linux/amd64`. None if the user may not list them.
    pub fn platform(&self) -> Option<Text> {
        self.runtime.block_on(self.scope.api.platform_of_nodes())
    }

    pub fn context(&self) -> Option<&str> {
        self.scope.api.context.name.as_deref()
    }

    /// The oldest first.
    pub fn history(&self) -> Result<Vec<Summary>, Stop> {
        self.runtime.block_on(History::read(&self.scope))?.summaries(&self.scope.identity)
    }
}

fn cannot_start(error: std::io::Error) -> Diagnostic {
    Diagnostic::error(Code::ClusterFailed, format!("cannot start: {error}"))
}
