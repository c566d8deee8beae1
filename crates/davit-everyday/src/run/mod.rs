//! `run`: one more pod like those of a service.

mod attached;
mod pod;

use davit_changes::Cascade;
use davit_document::{Map, Text, text};
use davit_object::Object;
use davit_object::kinds::{NETWORK_POLICY, POD};
use davit_object::marks::ONE_OFF;
use davit_object::names::short_hash;
use davit_object::release::{Command, Port};
use jiff::Timestamp;

use self::pod::{OneOff, own_container};
use crate::{Running, until_signal};
use davit_deploy::Stop;
use davit_plan::Operation;
use davit_plan::objects::status::has_failed;
use davit_plan::planner::lifecycle;
use davit_plan::planner::up::claims_of_one_off;
use davit_plan::state::{Member, service_not_running};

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
            let (identity, members) = (&self.scope().identity, &self.all_members().await?);
            let running =
                lifecycle::Running { identity, release: &self.release, members, helper_image: &self.helper_image };
            self.application.carry_out(&members.state, &running.start_dependencies(service)?).await.map(drop)
        }))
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
        let mut member = found.cloned().ok_or_else(|| service_not_running(service))?;
        let converted = self.release.objects.iter().find(|object| {
            member
                .service
                .is_some_and(|service| service.workload.name == object.name() && service.workload.kind == object.kind())
        });
        if let Some(converted) = converted.filter(|_| options.uses_release) {
            member.workload = converted.clone();
        }
        let container = own_container(&member).ok_or_else(|| service_not_running(service))?;
        let is_known = options.entrypoint.is_some() || !container.get("command").is_null();
        let of_image = (!is_known && !options.is_detached).then(|| look_up(container.get("image").text())).flatten();
        let name = options.name.clone().unwrap_or_else(|| {
            let start = member.workload.base_name();
            text!("{}-run-{}", &start[..start.len().min(48)], short_hash(Timestamp::now().to_string()))
        });
        let rules = self.block_on(self.scope().read_limits());
        let limits = rules.limits(&self.scope().identity);
        let one_off = OneOff::new(self, &member, (&members.state, &limits), &name, options, of_image.as_ref());
        self.block_on(async {
            let mut made = Vec::new();
            let work = async {
                self.carry_out(claims_of_one_off(&self.scope().identity, &members.state, &member.workload)).await?;
                made.extend(self.carry_out([Operation::Create(one_off.pod.clone())]).await?);
                made.extend(self.carry_out(self.belongings(&member, &one_off, &made[0]).await).await?);
                self.accompany(&member, &made[0], &one_off, options).await
            };
            let outcome = until_signal(options.has_terminal, work).await;
            if options.removes {
                self.carry_out(made.iter().map(|object| Operation::delete(object, Cascade::Foreground))).await?;
            } else if outcome.is_err() {
                self.carry_out(made.first().cloned().map(Operation::EndPod)).await?;
            }
            outcome
        })
    }

    /// Creates what goes with the `pod`, and is deleted with it.
    async fn belongings(&self, member: &Member<'_>, one_off: &OneOff, pod: &Object) -> Vec<Operation> {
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
        let owner =
            Map::of("apiVersion", "v1").with("kind", POD.name).with("name", name).with("uid", pod.metadata("uid"));
        let owned = |mut object: Object| {
            object.body.branch("metadata").set("ownerReferences", vec![owner.clone().with("controller", true)]);
            Operation::Create(object)
        };
        one_off.configs.iter().cloned().chain(policy).map(owned).collect()
    }
}
