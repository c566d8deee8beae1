//! A problem as a message, with the line of the Compose file that is most likely to need a change.

use davit_document::{Code, Diagnostic, Node, Span};
use davit_object::Object;
use davit_object::kinds::DEPLOYMENT;
use davit_object::release::Service;
use davit_pods::config_refs;

use super::fullness::{MORE_ROOM, tells_of_full_disk};
use super::scheduling::{advice, lacks_room};
use super::{AWAITS_PORT, Problem};
use crate::explain_forbidden;
use crate::objects::nodes::{LOST_HELP, freeing};
use crate::objects::placement::{claims_on_one_node, stops_first};
use crate::objects::secrets::Secrets;

const STOP_FIRST: &str = "a release starts the new pod before it stops the old one, and so needs room for both.\n\
With `deploy.update_config.order: stop-first` it needs room for one, and the service is down for a moment";

pub struct Report<'a> {
    pub problem: &'a Problem,
    /// As it was converted, so that its fields know their places.
    pub workload: &'a Object,
    /// Those of its pod, the parent first.
    pub services: &'a [Service],
    /// The last lines of the container's output.
    pub log: &'a str,
    pub secrets: &'a Secrets,
}

impl Report<'_> {
    pub fn to_diagnostic(&self) -> Diagnostic {
        let Problem { code, summary, said, container, .. } = self.problem;
        let own = self.services.iter().find(|service| Some(&service.container) == container.as_ref());
        let service = own.or(self.services.first());
        let subject = match (service, container) {
            (Some(service), Some(container)) if own.is_none() => {
                format!("the container `{container}` of service `{}`", service.name)
            }
            (Some(service), _) => format!("service `{}`", service.name),
            (None, _) => self.workload.id().to_string(),
        };
        let span = self.place().or(service.map_or(self.workload.body.span, |service| service.span));
        let is_full =
            matches!(code, Code::CrashLoop | Code::JobFailed | Code::Unhealthy) && tells_of_full_disk(self.log);
        let (code, cause, fix) = match is_full && !claims_on_one_node(self.workload).is_empty() {
            true => (&Code::VolumeFull, ", because a disk is full", MORE_ROOM),
            false => (code, "", self.fix()),
        };
        let lacks_room = *code == Code::QuotaExceeded || (*code == Code::Unschedulable && lacks_room(said));
        let needs_two = lacks_room && self.workload.is(DEPLOYMENT) && !stops_first(self.workload);
        let error = Diagnostic::error(*code, format!("{subject} {summary}{cause}"))
            .at(span, "")
            .output(self.secrets.quote(said).into_iter().chain(self.secrets.quote(self.log)))
            .help(fix)
            .maybe_help(needs_two.then(|| STOP_FIRST.into()))
            .steps(self.problem.node.as_deref().map(freeing));
        match service {
            Some(service) => error.about(&service.name),
            None => error,
        }
    }

    fn place(&self) -> Span {
        let Problem { code, said, container, claim, .. } = self.problem;
        let is_it = |fields: &&Node| container.as_ref().is_none_or(|name| fields.get("name").text() == name);
        let Some(fields) = self.workload.containers().find(is_it) else { return Span::NOWHERE };
        let first =
            |paths: &[&[&str]]| paths.iter().fold(Span::NOWHERE, |found, path| found.or(start_of(fields.dig(path))));
        match code {
            Code::ImageNotPulled => first(&[&["image"]]),
            Code::OutOfMemory => first(&[&["resources", "limits", "memory"]]),
            Code::Unhealthy => first(&[&["readinessProbe", "exec", "command"]]),
            Code::Unschedulable if !lacks_room(said) => Span::NOWHERE,
            Code::Unschedulable | Code::QuotaExceeded | Code::LimitRange => {
                let resource = if said.contains("cpu") { "cpu" } else { "memory" };
                first(&[&["resources", "requests", resource], &["resources", "limits", resource]])
            }
            Code::ConfigMissing => {
                let is_named = |name: &str| said.contains(&format!("\"{name}\""));
                let mut mounts = fields.get("volumeMounts").items().iter();
                let of_mount = mounts.find(|mount| is_named(mount.get("name").text())).map(|mount| mount.span);
                let mut configs = config_refs(self.workload.pod_template()).into_iter();
                of_mount
                    .or_else(|| Some(configs.find(|(config, _)| is_named(&config.name))?.1))
                    .unwrap_or(Span::NOWHERE)
            }
            Code::ClaimNotBound => self.mount_of(claim.as_deref().unwrap_or_default()).unwrap_or(Span::NOWHERE),
            Code::CrashLoop | Code::KeepsEnding | Code::JobFailed | Code::CannotStart => {
                first(&[&["command"], &["args"]])
            }
            _ => Span::NOWHERE,
        }
    }

    fn mount_of(&self, claim: &str) -> Option<Span> {
        let volumes = self.workload.pod_template().dig(&["spec", "volumes"]).items();
        let named = volumes.iter().find(|volume| volume.dig(&["persistentVolumeClaim", "claimName"]).text() == claim);
        let is_it = |name: &str| {
            named.map_or(claim.starts_with(&format!("{name}-{}-", self.workload.name())), |volume| {
                volume.get("name").text() == name
            })
        };
        let mut mounts = self.workload.containers().flat_map(|container| container.get("volumeMounts").items());
        mounts.find(|mount| is_it(mount.get("name").text())).map(|mount| mount.span)
    }

    fn fix(&self) -> &'static str {
        let Problem { code, said, exit_code, .. } = self.problem;
        let says = |words: &[&str]| words.iter().any(|word| said.to_lowercase().contains(word));
        match code {
            Code::ImageNotPulled if says(&["toomanyrequests", "too many requests"]) => {
                "the registry limits how often it may be asked. Log in and pass `--with-registry-auth`, or have the nodes use a mirror"
            }
            Code::ImageNotPulled if says(&["denied", "unauthorized", "forbidden", "auth"]) => {
                "check the image's name. For a private one, pass `--with-registry-auth`, or label the service `davit.imagePullSecretName: SECRET`"
            }
            Code::ImageNotPulled if says(&["platform"]) => "build the image for the platform of the cluster's nodes",
            Code::ImageNotPulled => {
                "check the image's name and tag, and that it is pushed to a registry that the nodes can reach"
            }
            Code::OutOfMemory => "raise the service's memory limit, or have the program use less",
            _ if self.problem.summary.contains(AWAITS_PORT) => {
                "give the service a `healthcheck`. If it is not meant to listen there, label it `davit.readiness.enabled: \"false\"`"
            }
            Code::Unhealthy => {
                "unlike under Docker, a service gets no requests while its check fails.\n\
                 Correct the `healthcheck`; if the program only needs more time, raise `start_period` or `retries`.\n\
                 If the check is the image's and does not fit this service, set `healthcheck: {disable: true}`"
            }
            Code::Unschedulable => advice(said),
            Code::NodeLost => LOST_HELP,
            Code::ClaimInUse => {
                "a disk is on one node at a time; `davit stop` the services that mount it, and run `davit up` again"
            }
            Code::ClaimNotBound if said.is_empty() => {
                "an `external` volume must exist as a PersistentVolumeClaim in this namespace"
            }
            Code::ClaimNotBound => {
                "name a class that `kubectl get storageclass` lists, with `x-davit.storageClass` or the volume's label `davit.storageClass`.\n\
                 `davit.shared: \"true\"` needs one that offers ReadWriteMany"
            }
            Code::ConfigMissing => "create it in this namespace, or correct its name",
            Code::QuotaExceeded | Code::LimitRange | Code::PodSecurity => explain_forbidden(said).1,
            Code::KeepsEnding => {
                "Kubernetes restarts a service whenever it ends. If it is meant to run once, label it `davit.kind: job`"
            }
            Code::CannotStart if says(&["runasnonroot"]) => "give the service a numeric `user` other than 0",
            Code::CannotStart => {
                "check the service's `entrypoint`, `command`, `user` and hooks against what the image has"
            }
            Code::CrashLoop | Code::JobFailed if matches!(exit_code, Some(126 | 127)) => {
                "the image lacks a program that the command runs, or it is not executable"
            }
            Code::CrashLoop => "its output may say why. If it starts before something that it needs, add `depends_on`",
            Code::JobFailed => {
                "fix the cause, and `davit up` runs it again. `up` changes no service that depends on it until it has completed"
            }
            Code::WaitTimeout => {
                "it goes on in the cluster; `davit up` waits for it again, and `--wait-timeout` sets for how long"
            }
            _ => "what Kubernetes says above names the cause",
        }
    }
}

/// A list of words is pointed at by its first.
fn start_of(node: &Node) -> Span {
    node.items().first().unwrap_or(node).span
}
