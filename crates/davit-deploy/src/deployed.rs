//! What runs of an application, whether `up` has deployed it or `convert` and another tool.

use std::collections::HashSet;

use davit_document::{Code, Diagnostic, Map, Node};
use davit_object::kinds::{CRON_JOB, DAEMON_SET, DEPLOYMENT, JOB, PERSISTENT_VOLUME_CLAIM, POD, STATEFUL_SET};
use davit_object::marks::{ENVIRONMENT, K8IFY_SERVICE, NAME};
use davit_object::{Kind, Object, Release, Role};

use crate::Stop;
use crate::application::Scope;
use crate::claims::{Claims, named_claims};
use crate::health::has_ended;
use crate::identity::Ownership;
use crate::stop::refuse;

pub(crate) const WORKLOAD_KINDS: [Kind; 5] = [DEPLOYMENT, STATEFUL_SET, DAEMON_SET, JOB, CRON_JOB];

pub(crate) struct Deployed {
    /// The application's own, the oldest first.
    pub(crate) workloads: Vec<Object>,
    /// The workloads of the namespace that are not the application's.
    pub(crate) foreign: Vec<Object>,
    /// All in the namespace.
    pub(crate) pods: Vec<Object>,
    /// Likewise.
    claims: Vec<Object>,
}

/// All objects of these kinds in the application's namespace.
pub(crate) async fn list(scope: &Scope<'_>, kinds: impl IntoIterator<Item = Kind>) -> Result<Vec<Object>, Stop> {
    let of_kind = async |kind| {
        let mut objects = Vec::new();
        scope.api.of(kind, scope.namespace()).each("", |object| objects.push(object)).await.map(|()| objects)
    };
    Ok(crate::all(kinds.into_iter().map(of_kind)).await?.into_iter().flatten().collect())
}

impl Deployed {
    /// `release` tells which workloads without davit's marks of ownership are the application's.
    pub(crate) async fn read(scope: &Scope<'_>, release: &Release) -> Result<Self, Stop> {
        let mut objects = list(scope, WORKLOAD_KINDS.into_iter().chain([POD, PERSISTENT_VOLUME_CLAIM])).await?;
        let pods = objects.extract_if(.., |object| object.is(POD)).collect();
        let claims = objects.extract_if(.., |object| object.role == Role::Claim).collect();
        let names: HashSet<&str> =
            release.objects.iter().filter(|object| object.role == Role::Workload).map(Object::base_name).collect();
        let is_own = |workload: &Object| match scope.identity.ownership(workload) {
            Ownership::Own | Ownership::Singleton => true,
            Ownership::Unmarked | Ownership::Managed(_) => {
                names.contains(workload.base_name()) && workload.label(NAME).or(workload.label(K8IFY_SERVICE)).is_some()
            }
            _ => false,
        };
        let foreign = objects.extract_if(.., |workload| !is_own(workload)).collect();
        objects.sort_by(|one, other| one.metadata("creationTimestamp").cmp(other.metadata("creationTimestamp")));
        Ok(Deployed { workloads: objects, foreign, pods, claims })
    }

    /// Like [`Deployed::read`], and refuses a command for another environment than the one that runs.
    pub(crate) async fn read_checked(scope: &Scope<'_>, release: &Release) -> Result<Self, Stop> {
        let (deployed, identity) = (Deployed::read(scope, release).await?, &scope.identity);
        let current =
            deployed.workloads.iter().filter(|workload| identity.controls(workload) && !workload.has_hashed_name());
        let other =
            current.filter_map(|workload| workload.annotation(ENVIRONMENT)).find(|name| *name != identity.environment);
        refuse(other.map(|name| identity.wrong_environment(name)))?;
        Ok(deployed)
    }

    pub(crate) fn claims(&self) -> Claims<'_> {
        Claims::of(&self.claims)
    }

    pub(crate) fn claim(&self, name: &str) -> Option<&Object> {
        self.claims.iter().find(|claim| claim.name() == name)
    }

    /// The `affinity` that puts a pod where one of these claims is in use. A ReadWriteOnce claim can be mounted only there.
    pub(crate) fn affinity_to_users(&self, is_wanted: impl Fn(&str) -> bool) -> Option<Map> {
        let users = self.pods.iter().filter(|pod| !has_ended(pod) && named_claims(pod).any(&is_wanted));
        let node = users.filter_map(|pod| pod.spec().get("nodeName").as_str()).next()?;
        let rule = Map::of("key", "metadata.name").with("operator", "In").with("values", vec![node]);
        let terms = Map::of("nodeSelectorTerms", vec![Map::of("matchFields", vec![rule])]);
        Some(Map::of("nodeAffinity", Map::of("requiredDuringSchedulingIgnoredDuringExecution", terms)))
    }

    pub(crate) fn not_running(scope: &Scope<'_>) -> Diagnostic {
        let message = format!("{} is not running in the namespace `{}`", scope.identity, scope.namespace());
        Diagnostic::error(Code::NotRunning, message)
            .help("start it with `davit up -d`; if it runs in another namespace, pass `-n`")
    }
}

/// Whether `pod` is one of those of `workload`.
pub(crate) fn selects(workload: &Object, pod: &Object) -> bool {
    let selector = workload.spec().dig(&["selector", "matchLabels"]).present();
    let labels: &Node = selector.unwrap_or(workload.pod_template().dig(&["metadata", "labels"]));
    !labels.is_blank() && labels.entries().all(|(key, value)| pod.label(key) == value.as_str())
}
