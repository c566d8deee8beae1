//! The commands, each as one blocking call.

use std::cell::Cell;

use davit_cluster::{Access, Api, stop_signal};
use davit_document::{Code, Diagnostic, Node, Text};
use davit_object::Release;
use tokio::runtime::Runtime;

use crate::deployed::Deployed;
use crate::lock::Lock;
use crate::revision::{History, Revision};
use crate::volumes::{self, Choice};
use crate::{
    Archive, Console, DownOptions, Event, Identity, Import, MANAGER, Stop, Summary, UpOptions, VolumeRow, diff, down,
    namespace, rollback, up,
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
    pub(crate) runtime: Runtime,
    pub(crate) scope: Scope<'a>,
}

/// What each part of a run needs.
pub(crate) struct Scope<'a> {
    pub(crate) api: Api,
    pub(crate) identity: Identity,
    pub(crate) console: &'a dyn Console,
    /// Whether the command line names the namespace.
    pub(crate) is_namespace_given: bool,
    /// Whether work on a volume has begun, which may have left a pod behind or a service paused.
    pub(crate) needs_clean_up: Cell<bool>,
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
    pub(crate) async fn in_turn<T>(&self, work: impl Future<Output = Result<T, Stop>>) -> Result<T, Stop> {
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
        let cleaned = match self.needs_clean_up.take() {
            true => tokio::select! {
                cleaned = volumes::clean_up(self) => cleaned,
                lost = lock.keep() => Err(lost),
            },
            false => Ok(()),
        };
        lock.release().await;
        self.show_warnings();
        outcome.and_then(|result| cleaned.map(|()| result))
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
        Ok(Application {
            runtime,
            scope: Scope { api, identity, console, is_namespace_given, needs_clean_up: Cell::new(false) },
        })
    }

    pub fn up(&self, release: Release, options: &UpOptions) -> Result<(), Stop> {
        self.runtime.block_on(async {
            let (release, catalog) = up::prepare(&self.scope, release, options).await?;
            namespace::provide(&self.scope, &release).await?;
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

    pub fn list_volumes(&self, release: &Release) -> Result<Vec<VolumeRow>, Stop> {
        self.runtime.block_on(volumes::list(&self.scope, release))
    }

    /// `index` chooses a replica, counted from 1.
    pub fn export(
        &self,
        release: &Release,
        (name, index): (&str, Option<usize>),
        archive: &Archive,
        helper_image: &str,
    ) -> Result<(), Stop> {
        self.runtime.block_on(async {
            if !namespace::exists(&self.scope).await? {
                return Err(Deployed::not_running(&self.scope).into());
            }
            self.scope
                .in_turn(volumes::export(&self.scope, release, &Choice { name, index }, archive, helper_image))
                .await
        })
    }

    /// It works before the first `up` too.
    pub fn import(
        &self,
        release: &Release,
        imports: &[Import],
        replaces: bool,
        helper_image: &str,
    ) -> Result<(), Stop> {
        self.runtime.block_on(async {
            namespace::provide(&self.scope, release).await?;
            self.scope.in_turn(volumes::import(&self.scope, release, imports, replaces, helper_image)).await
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

pub(crate) fn cannot_start(error: std::io::Error) -> Diagnostic {
    Diagnostic::error(Code::ClusterFailed, format!("cannot start: {error}"))
}
