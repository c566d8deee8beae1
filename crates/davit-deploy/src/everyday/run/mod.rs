//! `run`: one more pod like those of a service.

mod attached;
mod pod;
mod storage;

use davit_changes::Cascade;
use davit_document::{Map, Text, text};
use davit_object::Object;
use davit_object::kinds::{NETWORK_POLICY, POD};
use davit_object::marks::ONE_OFF;
use davit_object::names::short_hash;
use davit_object::release::{Command, Port};
use jiff::Timestamp;

pub(super) use self::pod::RELAY_CONTAINER;
use self::pod::{OneOff, own_container};
use super::members::Member;
use super::{Running, until_signal};
use crate::health::{self, has_ended, has_failed};
use crate::{Stop, UpOptions, namespace, scale, steps, up};

#[derive(Default)]
pub struct RunOptions {
    /// Without words, the service's own.
    pub command: Command,
    pub entrypoint: Option<Vec<Text>>,
    pub user: Option<(i64, Option<i64>)>,
    pub name: Option<Text>,
    pub labels: Vec<(Text, Text)>,
    pub added_capabilities: Vec<String>,
    pub dropped_capabilities: Vec<String>,
    pub pull_policy: Option<&'static str>,
    /// These are forwarded while it runs.
    pub ports: Vec<Port>,
    pub has_terminal: bool,
    pub has_input: bool,
    pub is_detached: bool,
    pub removes: bool,
    /// Whether the pod is made from the release although the service is deployed.
    pub uses_release: bool,
}

/// What is not deployed of a service and its dependencies.
pub struct Lacking {
    pub service: bool,
    pub dependencies: Vec<String>,
}

impl Running<'_> {
    pub fn lacking(&self, service: &str) -> Result<Lacking, Stop> {
        let members = self.block_on(self.all_members())?;
        let is_lacking =
            |member: &&Member| !member.is_deployed() || (member.name != service && has_failed(&member.workload));
        let lacking = members.with_dependencies(&[service]).into_iter().filter(is_lacking);
        let (own, dependencies): (Vec<_>, _) =
            lacking.map(|member| member.name.to_string()).partition(|name| name == service);
        Ok(Lacking { service: !own.is_empty(), dependencies })
    }

    /// Starts those that are stopped, and waits for those that are not ready.
    pub fn await_dependencies(&self, service: &str) -> Result<(), Stop> {
        self.block_on(until_signal(false, async {
            let members = self.all_members().await?;
            let is_due = |member: &&Member| {
                let (workload, replicas) = (&member.workload, member.replicas(&members.deployed.pods));
                let is_ready = replicas.iter().any(|(_, pod)| health::is_ready(pod))
                    && (!member.is_job() || health::is_ready_when_running(workload));
                let is_awaited = !has_ended(workload) && !is_ready && !scale::is_stopped(workload);
                member.name != service
                    && member.is_deployed()
                    && (is_awaited || (scale::is_marked(workload) && !self.is_shared(workload)))
            };
            let mut due = Vec::from_iter(
                members.with_dependencies(&[service]).into_iter().filter(is_due).map(|member| &member.workload),
            );
            due.sort_by_key(|workload| workload.name());
            due.dedup_by_key(|workload| workload.name());
            self.begin(due, false).await
        }))
    }

    /// Creates the claims that the one service of `options` lacks.
    pub fn provide_storage(&self, options: &UpOptions) -> Result<(), Stop> {
        let (scope, mut release) = (self.scope(), self.release.clone());
        release.services.iter_mut().for_each(|service| service.dependencies.clear());
        self.block_on(async {
            let (release, catalog) = up::prepare(scope, release, options).await?;
            namespace::provide(scope, &release).await?;
            scope.in_turn(storage::provide(scope, release, catalog, options)).await
        })
    }

    /// Returns the program's exit code. `look_up` gives the `ENTRYPOINT` and `CMD` of an image.
    pub fn run(
        &self,
        service: &str,
        options: &RunOptions,
        look_up: &dyn Fn(&str) -> Option<[Vec<Text>; 2]>,
    ) -> Result<i32, Stop> {
        let members = self.block_on(self.all_members())?;
        let found = members.list.iter().find(|member| member.name == service);
        let mut member = found.cloned().ok_or_else(|| super::members::not_running(service))?;
        let converted = self.release.objects.iter().find(|object| {
            member
                .service
                .is_some_and(|service| service.workload.name == object.name() && service.workload.kind == object.kind())
        });
        if let Some(converted) = converted.filter(|_| options.uses_release) {
            member.workload = converted.clone();
        }
        let container = own_container(&member).ok_or_else(|| super::members::not_running(service))?;
        let is_known = options.entrypoint.is_some() || !container.get("command").is_null();
        let of_image = (!is_known && !options.is_detached).then(|| look_up(container.get("image").text())).flatten();
        let name = options.name.clone().unwrap_or_else(|| {
            let start = member.workload.base_name();
            text!("{}-run-{}", &start[..start.len().min(48)], short_hash(Timestamp::now().to_string()))
        });
        let one_off = OneOff::new(self, &member, &members.deployed, &name, options, of_image.as_ref());
        self.block_on(async {
            let mut made = Vec::new();
            let work = async {
                storage::create_claims_of_templates(self.scope(), &member.workload).await?;
                self.create(&member, &one_off, &mut made).await?;
                self.accompany(&member, &made[0], &one_off, options).await
            };
            let outcome = until_signal(options.has_terminal, work).await;
            if options.removes {
                for object in &made {
                    let Some(kind) = object.known_kind() else { continue };
                    steps::delete(&self.scope().api.of(kind, self.scope().namespace()), object, Cascade::Foreground)
                        .await?;
                }
            } else if let (Err(_), Some(pod)) = (&outcome, made.first()) {
                // The kubelet then stops it, and the pod stays with its log.
                self.pods().patch(pod.name(), Map::of("spec", Map::of("activeDeadlineSeconds", 1_i64))).await?;
            }
            outcome
        })
    }

    /// `made` gets the pod, and then what goes with it.
    async fn create(&self, member: &Member<'_>, one_off: &OneOff, made: &mut Vec<Object>) -> Result<(), Stop> {
        let (api, namespace, name) = (&self.scope().api, self.scope().namespace(), one_off.pod.name());
        // The service's own policy does not select this pod.
        let policy = api.of(NETWORK_POLICY, namespace).get(member.workload.base_name()).await.ok().flatten();
        let policy = policy.or_else(|| {
            self.release
                .objects
                .iter()
                .find(|object| object.is(NETWORK_POLICY) && object.name() == member.workload.base_name())
                .cloned()
        });
        let policy = policy.map(|mut policy| {
            policy.body.set("metadata", Map::of("name", name));
            policy.body.branch("spec").set("podSelector", Map::of("matchLabels", Map::of(ONE_OFF, name)));
            policy
        });
        for object in [&one_off.pod].into_iter().chain(&one_off.configs).chain(&policy) {
            let (Some(kind), mut body) = (object.known_kind(), object.body.clone()) else { continue };
            let owner = made.first().map(|pod| {
                let owner = Map::of("apiVersion", "v1").with("kind", POD.name).with("name", name);
                vec![owner.with("uid", pod.metadata("uid")).with("controller", true)]
            });
            let metadata = body.remove("metadata").unwrap_or_default().into_map().with("ownerReferences", owner);
            made.push(api.of(kind, namespace).create(metadata, body.into_map()).await?);
        }
        Ok(())
    }
}
