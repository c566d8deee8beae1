//! A project in a cluster, and the one way from a plan into that cluster.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::PathBuf;
use std::time::Duration;

use davit_cluster::{Access, Collection, Interactive, stop_signal};
use davit_document::{Code, Diagnostic, Text};
use davit_object::release::ClusterFacts;
use davit_object::{Object, ObjectId};
use davit_plan::objects::identity::{Ownership, is_singleton};
use davit_plan::operation::{Apply, Consent};
use davit_plan::state::{Catalog, History, Summary};
use davit_plan::{ClusterState, Event, Identity, Plan, Refused, diff, gate};
use tokio::runtime::Runtime;

use crate::execute::{Executor, Failure, LocalData};
use crate::gate::Gate;
use crate::{Console, Scope, Stop, all, cannot_start};

/// Where the user wants an application.
#[derive(Clone)]
pub struct Destination {
    pub access: Access,
    /// From the command line.
    pub namespace: Option<Text>,
    /// From the Compose file.
    pub project_namespace: Option<Text>,
    /// The project's folder, unless it is a stranger's, whose settings could have git run a program.
    pub checkout: Option<PathBuf>,
}

/// Each command is one blocking call.
pub struct Application<'a> {
    runtime: Runtime,
    executor: Executor<'a>,
    /// Whether the command line names the namespace.
    pub(crate) is_namespace_given: bool,
    /// During a dry run, what has been described so far.
    described: RefCell<Option<String>>,
}

impl<'a> Application<'a> {
    pub fn connect(destination: Destination, identity: Identity, console: &'a dyn Console) -> Result<Self, Stop> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(cannot_start)?;
        let mut executor = runtime.block_on(Executor::connect(&destination.access, identity, console))?;
        executor.checkout = destination.checkout;
        let Scope { api, identity, .. } = &mut executor.scope;
        let is_namespace_given = destination.namespace.is_some();
        let named =
            destination.namespace.or(destination.project_namespace).or(api.context.namespace.as_ref().map(Text::from));
        identity.namespace = named.unwrap_or_else(|| identity.usual_namespace());
        let (context, server) = (api.context.name.clone(), api.context.server.clone());
        console.event(Event::Target { context, server, namespace: identity.namespace.clone() });
        runtime.block_on(api.check())?;
        Ok(Application { runtime, executor, is_namespace_given, described: RefCell::default() })
    }

    pub fn scope(&self) -> &Scope<'a> {
        &self.executor.scope
    }

    pub fn block_on<T>(&self, work: impl Future<Output = T>) -> T {
        self.runtime.block_on(work)
    }

    /// For the commands that run programs in containers.
    pub fn pods(&self) -> Collection<'_, Interactive> {
        self.executor.pods()
    }

    /// Empty if they are not `needed` and the user may read no Secret.
    pub fn revisions(&self, are_needed: bool) -> Result<History, Stop> {
        let is_forbidden = |errors: &[Diagnostic]| errors.iter().all(|error| error.code == Code::Forbidden);
        match self.block_on(self.scope().read_history()) {
            Err(Stop::Failed(errors)) if !are_needed && is_forbidden(&errors) => Ok(History::default()),
            history => history,
        }
    }

    /// The platform of most nodes, as `linux/amd64`. None if the user may not list them.
    pub fn platform(&self) -> Option<Text> {
        self.block_on(self.scope().api.platform_of_nodes())
    }

    pub fn facts(&self) -> Result<ClusterFacts, Stop> {
        self.block_on(self.scope().read_facts())
    }

    pub fn context(&self) -> Option<&str> {
        self.scope().api.context.name.as_deref()
    }

    /// The oldest first.
    pub fn history(&self) -> Result<Vec<Summary>, Stop> {
        Ok(self.block_on(self.scope().read_history())?.summaries(&self.scope().identity)?)
    }

    /// Describes what `command` would do, and changes nothing. The text is empty if nothing would change.
    pub fn dry_run(&self, command: impl FnOnce() -> Result<(), Stop>) -> Result<String, Stop> {
        self.described.replace(Some(String::new()));
        let outcome = command();
        self.scope().show_warnings();
        let text = self.described.take().unwrap_or_default();
        outcome.map(|()| text)
    }

    /// For a plan that touches no data, and so needs neither consent nor a turn. Returns what it has written.
    pub async fn carry_out(&self, state: &ClusterState, plan: &Plan) -> Result<HashMap<ObjectId, Object>, Stop> {
        Ok(self.finish(&mut Gate::new(self.scope(), Consent::default()), state, plan, &LocalData::default()).await?)
    }

    /// None once the pod `is_far_enough` or has succeeded, or else what Kubernetes says of it.
    pub async fn await_pod(
        &self,
        pod: &Object,
        limit: Duration,
        is_far_enough: impl Fn(&Object) -> bool,
    ) -> Result<Option<String>, Stop> {
        self.executor.await_pod(pod, limit, is_far_enough).await
    }

    /// Makes a plan, makes it again if it has to look into data first, and carries it out.
    pub(crate) async fn plan_and_run(
        &self,
        mut state: ClusterState,
        consent: Consent,
        data: &LocalData,
        make_plan: impl Fn(&ClusterState) -> Result<Plan, Refused>,
    ) -> Result<(), Failure> {
        let (mut gate, mut plan) = (Gate::new(self.scope(), consent), make_plan(&state).map_err(Stop::from)?);
        if self.is_dry_run() {
            let warnings = gate::warnings(&self.scope().identity, &state, &plan, consent);
            warnings.into_iter().for_each(|warning| self.scope().console.message(warning));
            return Ok(self.describe(&state, &plan).await?);
        }
        if let Some(inspection) = &plan.inspection {
            gate.check(&state, &plan).await?;
            self.finish(&mut gate, &state, inspection, data).await?;
            state.inspected = data.inspected.take();
            plan = make_plan(&state).map_err(Stop::from)?;
        }
        self.finish(&mut gate, &state, &plan, data).await.map(drop)
    }

    pub(crate) async fn finish(
        &self,
        gate: &mut Gate<'_>,
        state: &ClusterState,
        plan: &Plan,
        data: &LocalData,
    ) -> Result<HashMap<ObjectId, Object>, Failure> {
        self.executor.execute(gate.approve(state, plan).await?, &state.catalog, data).await
    }

    /// For a plan whose Jobs change no volume. It needs no turn, and is carried out in a dry run too.
    pub(crate) async fn run_jobs(&self, state: &ClusterState, plan: &Plan) -> Result<LocalData, Stop> {
        let (mut gate, data) = (Gate::new(self.scope(), Consent::default()), LocalData::default());
        self.cleaning_up(async { Ok(self.finish(&mut gate, state, plan, &data).await.map(drop)?) }).await?;
        Ok(data)
    }

    pub(crate) fn is_dry_run(&self) -> bool {
        self.described.borrow().is_some()
    }

    async fn describe(&self, state: &ClusterState, plan: &Plan) -> Result<(), Stop> {
        let scope = self.scope();
        let ask = async |(apply, live): (&Apply, &Object)| {
            let collection = scope.api.of(state.catalog.resource(live), live.namespace().unwrap_or_default()).dry_run();
            match collection.apply(&apply.with_scaled_replicas(live)).await {
                Err(error) if !error.has_status(401) && plan.risks.is_empty() => {
                    let said = plan.secrets.mask(&error.to_string());
                    let message = format!("{} is compared without the API server, which says: {said}", live.id());
                    scope
                        .console
                        .message(Diagnostic::warning(Code::NotValidated, message).at(apply.object.body.span, ""));
                    Ok::<_, Stop>(None)
                }
                outcome => Ok(outcome.ok().map(|answer| (apply.object.id(), answer))),
            }
        };
        let answers = all(diff::updates(plan).map(ask)).await?.into_iter().flatten().collect();
        let text = diff::describe(&scope.identity, state, plan, &answers);
        self.described.borrow_mut().iter_mut().for_each(|described| *described += &text);
        Ok(())
    }

    /// Does `work` while no other run of this application does any.
    pub(crate) async fn in_turn(&self, work: impl Future<Output = Result<(), Stop>>) -> Result<(), Stop> {
        if self.is_dry_run() {
            return work.await;
        }
        let work = async {
            self.executor.lock(self.scope().identity.record_name()).await?;
            work.await
        };
        self.cleaning_up(work).await
    }

    /// Does `work`, and removes the pods that it leaves behind, also after Ctrl-C.
    pub(crate) async fn cleaning_up(&self, work: impl Future<Output = Result<(), Stop>>) -> Result<(), Stop> {
        let (executor, signal) = (&self.executor, stop_signal().map_err(cannot_start)?);
        let turn = async {
            let outcome = tokio::select! {
                outcome = work => outcome,
                () = signal => Err(Stop::Interrupted),
            };
            match (outcome, executor.clean_up().await) {
                (Err(Stop::Failed(errors)), Err(Stop::Failed(more))) => Err(Stop::Failed([errors, more].concat())),
                (outcome, cleaned) => cleaned.and(outcome),
            }
        };
        let outcome = executor.while_locked(turn).await;
        executor.unlock(|_| true).await;
        self.scope().show_warnings();
        outcome
    }

    /// Ends the work on volumes that a failed plan has left open.
    pub(crate) async fn clean_up(&self) -> Result<(), Stop> {
        self.executor.clean_up().await
    }

    /// Reads the state during a turn. Where a ref meets singletons, it first waits for a turn with those too.
    pub(crate) async fn read_in_turn(
        &self,
        wanted: &[Object],
        read: impl AsyncFn() -> Result<ClusterState, Stop>,
    ) -> Result<ClusterState, Stop> {
        let identity = &self.scope().identity;
        if identity.slug.is_none() || self.is_dry_run() {
            return read().await;
        }
        if !wanted.iter().any(|object| object.is_singleton || is_singleton(object)) {
            let state = read().await?;
            if !state.objects.values().any(|object| identity.ownership(object) == Ownership::Singleton) {
                return Ok(state);
            }
        }
        self.executor.lock(identity.main_record_name()).await?;
        read().await
    }

    pub(crate) async fn read_state_in_turn(&self, wanted: &[Object], catalog: Catalog) -> Result<ClusterState, Stop> {
        self.read_in_turn(wanted, async || self.scope().read_state(wanted, catalog.clone()).await).await
    }
}
