//! The pod that mounts a claim, so that the service's own image needs no tools.

use davit_changes::Cascade;
use davit_cluster::{Input, Output};
use davit_document::{Code, Diagnostic, Map, Node, Text, text};
use davit_object::Object;
use davit_object::kinds::POD;
use davit_object::marks::{CLAIM_ROOT, SAME_NODE, TRANSFER};
use davit_object::names::short_hash;
use futures::stream::LocalBoxStream;

use super::place::Place;
use crate::application::Scope;
use crate::claims::named_claims;
use crate::deployed::Deployed;
use crate::script::Script;
use crate::secrets::Secrets;
use crate::single_pod::await_pod;
use crate::{Stop, steps};

const SCRIPT: &str = include_str!("helper.sh");
/// It lets a swap end before it stops, and does not run for ever after a run that was killed.
const IDLE: &str = "trap 'while [ -e /dev/shm/busy ]; do sleep 0.1; done; exit' TERM; sleep 604800 & wait";
const CONTAINER: &str = "helper";
/// Of what a script says on standard error.
const SAID_BYTES: usize = 8 << 10;

pub(super) struct Helper<'a> {
    pub(super) scope: &'a Scope<'a>,
    pub(super) place: &'a Place<'a>,
    pod: Object,
}

impl<'a> Helper<'a> {
    /// [`clean_up`](super::clean_up) removes its pod if nothing else does.
    pub(super) async fn start(
        scope: &'a Scope<'a>,
        place: &'a Place<'a>,
        deployed: &Deployed,
        image: &str,
    ) -> Result<Self, Stop> {
        let (pods, name) = (
            scope.api.of(POD, scope.namespace()),
            text!("davit-volume-{}", short_hash(text!("{} {}", scope.identity.record_name(), place.claim))),
        );
        scope.needs_clean_up.set(true);
        if let Some(earlier) = pods.get(&name).await? {
            steps::delete(&pods, &earlier, Cascade::Foreground).await?;
        }
        let template = place.workload.as_ref().map(|workload| workload.pod_template().clone()).unwrap_or_default();
        let labels = scope
            .identity
            .labels(false)
            .with(TRANSFER, "true")
            .with(SAME_NODE, template.dig(&["metadata", "labels", SAME_NODE]).clone());
        let create = |security: (Map, Map)| {
            let spec = pod(place, deployed, template.get("spec"), image, security);
            pods.create(Map::of("name", &name).with("labels", labels.clone()), Map::of("spec", spec))
        };
        // Root alone can keep the owners of all files, and only the cluster knows whether it allows root.
        let pod = match create((Map::new(), davit_object::helper::as_root())).await {
            Err(error) if error.has_status(400) || error.has_status(403) => {
                let pod = create(without_root(place.workload.as_ref(), template.get("spec"))).await?;
                let message = "the namespace does not allow root, so davit works on volumes as the service's user, who gets all files that are copied in";
                scope.console.message(Diagnostic::note(Code::OwnersNotKept, message));
                pod
            }
            outcome => outcome?,
        };
        let helper = Helper { scope, place, pod };
        if let Some(said) = await_pod(scope, &helper.pod, |pod| pod.status().get("phase").text() == "Running").await? {
            return Err(helper.failure(&said).into());
        }
        helper.ask("mend", &[]).await?;
        Ok(helper)
    }

    /// Removes what is no longer needed from the claim, and then the pod.
    pub(super) async fn finish(&self) -> Result<(), Stop> {
        self.ask("mend", &[]).await?;
        steps::delete(&self.scope.api.of(POD, self.scope.namespace()), &self.pod, Cascade::Background).await
    }

    /// Returns what the action prints.
    pub(super) async fn ask(&self, action: &str, arguments: &[&str]) -> Result<String, Stop> {
        self.feed(action, arguments, None).await
    }

    pub(super) async fn number(&self, action: &str) -> Result<u64, Stop> {
        Ok(self.ask(action, &[]).await?.parse().unwrap_or_default())
    }

    pub(super) async fn feed(
        &self,
        action: &str,
        arguments: &[&str],
        input: Option<LocalBoxStream<'_, Input>>,
    ) -> Result<String, Stop> {
        let mut printed = Vec::new();
        self.run(action, arguments, input, async |bytes| {
            printed.extend(bytes);
            Ok(())
        })
        .await?;
        Ok(String::from_utf8_lossy(&printed).trim().into())
    }

    /// Returns the end of what the action says on standard error.
    pub(super) async fn run(
        &self,
        action: &str,
        arguments: &[&str],
        input: Option<LocalBoxStream<'_, Input>>,
        mut take: impl AsyncFnMut(bytes::Bytes) -> std::io::Result<()>,
    ) -> Result<String, Stop> {
        let (arguments, mut said) = ([&[action, self.place.folder], arguments].concat(), Vec::new());
        let text = [davit_object::helper::FILES, SCRIPT].concat();
        let script =
            Script { pod: self.pod.name(), container: CONTAINER, start: &[], text: &text, arguments: &arguments };
        let take = async |output| match output {
            Output::Standard(bytes) => take(bytes).await,
            Output::Error(bytes) => {
                said.extend(bytes);
                said.drain(..said.len().saturating_sub(SAID_BYTES));
                Ok(())
            }
        };
        let pods = self.scope.api.of(POD, self.scope.namespace());
        let code = match action {
            "export" => script.run_held(&pods, input, take).await?,
            _ => script.run(&pods, input, take).await?,
        };
        let said = String::from_utf8_lossy(&said).into_owned();
        if code == Some(0) { Ok(said) } else { Err(self.failure(&said).into()) }
    }

    pub(super) fn failure(&self, said: &str) -> Diagnostic {
        Diagnostic::error(
            Code::TransferFailed,
            format!("davit cannot work on the data of volume `{}`", self.place.name()),
        )
        .output(Secrets::of([].iter()).quote(said))
        .help("no data is lost")
    }
}

/// The `securityContext` of the pod and of its container, as the service's user.
fn without_root(workload: Option<&Object>, pod: &Node) -> (Map, Map) {
    let contexts = || {
        let main = workload.into_iter().flat_map(Object::containers).take(1);
        main.map(|container| container.get("securityContext")).chain([pod.get("securityContext")])
    };
    let setting = |key: &str| contexts().find_map(|context| context.get(key).present()).cloned();
    let group = setting("fsGroup");
    let of_container = Map::of("runAsUser", setting("runAsUser").or(group.as_ref().map(|_| 65534_i64.into())))
        .with("runAsGroup", setting("runAsGroup"))
        .with("runAsNonRoot", true)
        .with("allowPrivilegeEscalation", false)
        .with("capabilities", Map::of("drop", vec!["ALL"]))
        .with("seccompProfile", Map::of("type", "RuntimeDefault"));
    (Map::of("fsGroupChangePolicy", group.as_ref().map(|_| "OnRootMismatch")).with("fsGroup", group), of_container)
}

/// Its `spec`. `service` is that of the service's pods.
fn pod(place: &Place, deployed: &Deployed, service: &Node, image: &str, (of_pod, of_container): (Map, Map)) -> Map {
    // A namespace with a quota refuses a container without these.
    let resources = Map::of("requests", Map::of("cpu", "10m").with("memory", "32Mi"))
        .with("limits", Map::of("cpu", "2").with("memory", "512Mi"));
    let container = Map::of("name", CONTAINER)
        .with("image", image)
        .with("imagePullPolicy", "IfNotPresent")
        .with("command", vec!["sh", "-c", IDLE])
        .with("resources", resources)
        .with("securityContext", of_container.with("readOnlyRootFilesystem", true))
        .with("volumeMounts", vec![Map::of("name", "volume-0").with("mountPath", CLAIM_ROOT)]);
    let claims = [place.claim.clone()].into_iter().chain(neighbours(place, deployed));
    let volume = |(claim, number)| {
        Map::of("name", format!("volume-{number}")).with("persistentVolumeClaim", Map::of("claimName", claim))
    };
    let on_node = deployed.affinity_to_users(|claim| claim == place.claim);
    let as_service = || {
        ["nodeAffinity", "podAffinity"]
            .into_iter()
            .fold(Map::new(), |map, key| map.with(key, service.dig(&["affinity", key]).clone()))
    };
    Map::of("containers", vec![container])
        .with("volumes", Node::list(claims.zip(0..).map(volume)))
        .with("restartPolicy", "Never")
        .with("automountServiceAccountToken", false)
        .with("terminationGracePeriodSeconds", 60_i64)
        .with_any("securityContext", of_pod)
        .with_any("affinity", on_node.unwrap_or_else(as_service))
        .with("nodeSelector", service.get("nodeSelector").clone())
        .with("tolerations", service.get("tolerations").clone())
}

/// The other claims of the same pod that have storage. A new claim must get its own where that pod can mount them all.
fn neighbours(place: &Place, deployed: &Deployed) -> Vec<Text> {
    let (claims, ordinal) = (deployed.claims(), place.claim.rsplit('-').next());
    let is_neighbour = |claim: &&Object| {
        claim.name() != place.claim && claim.status().get("phase").text() == "Bound" && !claim.is_deleted()
    };
    let of_workload = |workload: &Object| {
        let is_of_replica = |claim: &&Object| {
            named_claims(workload).any(|name| name == claim.name()) || claim.name().rsplit('-').next() == ordinal
        };
        Vec::from_iter(
            claims
                .mounted_by(workload)
                .filter(is_neighbour)
                .filter(is_of_replica)
                .map(|claim| Text::from(claim.name())),
        )
    };
    let is_new = deployed.claim(&place.claim).is_none_or(crate::plan::is_unbound);
    place.workload.as_ref().filter(|_| is_new).map(of_workload).unwrap_or_default()
}
