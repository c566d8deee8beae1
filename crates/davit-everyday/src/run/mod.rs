//! `run`: one more pod like those of a service.

mod attached;
mod changes;
mod folders;
mod mounts;
mod pod;

use davit_changes::Cascade;
use davit_document::{Code, Diagnostic, Map, Node, Text, shell_word, text};
use davit_object::kinds::{CONFIG_MAP, DAEMON_SET, NETWORK_POLICY, POD, SECRET, SERVICE};
use davit_object::marks::{FILES_CONTAINER, ONE_OFF};
use davit_object::names::short_hash;
use davit_object::release::{Command, Port};
use davit_object::{Object, Owner, Role};
use jiff::Timestamp;

pub use self::mounts::{ExtraMount, LentFolders, MountSource};
pub(crate) use self::pod::escaped;
use self::pod::{OneOff, header};
use crate::{LookUp, Running, until_signal};
use davit_deploy::Stop;
use davit_plan::objects::claims::{claims_of_replica, named_claims};
use davit_plan::objects::identity::Ownership;
use davit_plan::objects::status::{counts_as_removed, has_failed, owner_of};
use davit_plan::planner::lifecycle;
use davit_plan::planner::up::claims_of_one_off;
use davit_plan::state::{Member, service_not_running};
use davit_plan::{ClusterState, Operation};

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
    pub mounts: Vec<ExtraMount>,
    /// Whether the service's names lead to it too.
    pub uses_aliases: bool,
    /// Whether the project is a stranger's, whose program must not write to this machine.
    pub is_untrusted: bool,
    /// Some if the pod is made from the release, and not like those that are deployed.
    pub todays_files: Option<LentFolders>,
}

/// What is not deployed of a service and its dependencies.
pub struct Lacking {
    pub service: bool,
    /// Whether another tool has deployed the service, perhaps with other flags.
    pub is_managed_elsewhere: bool,
    pub dependencies: Vec<String>,
}

impl Running<'_> {
    pub fn lacking(&self, service: &str) -> Result<Lacking, Stop> {
        let members = self.block_on(self.all_members())?;
        let own = members.list.iter().find(|member| member.name == service);
        if let Some(other) = own.and_then(|member| member.service?.network_of.as_ref()) {
            let message =
                format!("service `{service}` has the network of `{other}`, which a pod of its own cannot have");
            let help = format!("start it with `davit up -d {0}`, and use `davit exec {0}`", shell_word(service));
            return Err(Diagnostic::error(Code::SharesPod, message).help(help).into());
        }
        let is_from_up =
            |workload| matches!(self.scope().identity.ownership(workload), Ownership::Own | Ownership::Singleton);
        let is_managed_elsewhere = own.is_some_and(|member| member.is_deployed() && !is_from_up(&member.workload));
        let is_lacking =
            |member: &&Member| !member.is_deployed() || (member.name != service && has_failed(&member.workload));
        let lacking = members.with_dependencies(&[service]).into_iter().filter(is_lacking);
        let (own, dependencies): (Vec<_>, _) =
            lacking.map(|member| member.name.to_string()).partition(|name| name == service);
        Ok(Lacking { service: !own.is_empty(), is_managed_elsewhere, dependencies })
    }

    /// If not, `run` has nothing to create but its pod, and need not wait for its turn.
    pub fn needs_storage(&self, service: &str) -> Result<bool, Stop> {
        let members = self.block_on(self.all_members())?;
        let has_claim = |workload: &Object| {
            named_claims(workload).next().is_some() || claims_of_replica(workload, 0).next().is_some()
        };
        let is_needy = |member: &Member| {
            !member.is_deployed() || [&member.workload].into_iter().chain(self.converted(member)).any(has_claim)
        };
        Ok(members.list.iter().any(|member| member.name == service && is_needy(member)))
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

    /// Returns the program's exit code.
    pub fn run(&self, service: &str, options: &RunOptions, look_up: &LookUp) -> Result<i32, Stop> {
        let members = self.block_on(self.all_members())?;
        let found = members.list.iter().find(|member| member.name == service);
        let mut member = found.cloned().ok_or_else(|| service_not_running(service))?;
        if let Some(converted) = self.converted(&member).filter(|_| options.todays_files.is_some()) {
            member.workload = converted.clone();
        }
        if options.uses_aliases && member.workload.is(DAEMON_SET) {
            let message =
                "`--use-aliases` does not work for a service on every node, whose DaemonSet would delete the pod";
            return Err(Diagnostic::error(Code::CannotStart, message).into());
        }
        let container = member.container_in(&member.workload).ok_or_else(|| service_not_running(service))?;
        let is_known = options.entrypoint.is_some() || !container.get("command").is_null();
        let of_image = (!is_known && !options.is_detached).then(|| look_up(container.get("image").text())).flatten();
        let name = options.name.clone().unwrap_or_else(|| {
            let start = member.workload.base_name();
            text!("{}-run-{}", &start[..start.len().min(48)], short_hash(Timestamp::now().to_string()))
        });
        let rules = self.block_on(self.scope().read_limits());
        let limits = rules.limits(&self.scope().identity);
        let one_off = OneOff::new(self, &member, (&members.state, &limits), &name, options, of_image.as_ref())?;
        self.block_on(async {
            let (mut made, mut filled) = (Vec::<Object>::new(), None);
            let work = async {
                self.remove_ended(&members.state).await?;
                self.carry_out(claims_of_one_off(&self.scope().identity, &members.state, &member.workload)).await?;
                made.extend(self.carry_out([Operation::Create(one_off.pod.clone())]).await?);
                made.extend(self.carry_out(self.belongings(&member, &one_off, &made[0], options).await?).await?);
                if !one_off.folders.is_empty() {
                    filled = Some(self.fill(&member, &made[0], &one_off.folders).await?);
                }
                self.accompany(&member, &made[0], &one_off, options).await
            };
            let outcome = until_signal(options.has_terminal, work).await;
            let is_writable = one_off.folders.iter().any(|folder| folder.is_writable);
            if options.is_detached && is_writable {
                let message = "with `-d`, what the program writes to a folder of `--volume` does not come back";
                let help = "fetch it with `davit cp` while the program runs";
                self.scope().console.message(Diagnostic::warning(Code::FilesKept, message).help(help));
            } else if let Some(filled) = filled.filter(|_| is_writable) {
                let fetched =
                    until_signal(false, self.fetch(&member, &made[0], &one_off.folders, &filled, outcome.is_ok()))
                        .await;
                if let (Err(stop), Ok(_)) = (fetched, &outcome) {
                    let message =
                        format!("the pod `{name}` stays, since it has the files that its program has written");
                    let help =
                        format!("they are in `/davit-files` of its container `{FILES_CONTAINER}`, for `kubectl cp`");
                    self.scope().console.message(Diagnostic::note(Code::FilesKept, message).help(help));
                    return Err(stop);
                }
            }
            // A name must not stay taken by a program that has ended.
            let runs_on = options.is_detached && outcome.is_ok();
            let goes = |object: &&Object| !runs_on && (options.removes || object.is(SERVICE));
            self.carry_out(made.iter().filter(goes).map(|object| Operation::delete(object, Cascade::Foreground)))
                .await?;
            if !options.removes && outcome.is_err() {
                self.carry_out(made.first().cloned().map(Operation::EndPod)).await?;
            }
            outcome
        })
    }

    /// Deletes what `run --rm -d` has left, so that its names are free.
    async fn remove_ended(&self, state: &ClusterState) -> Result<(), Stop> {
        let is_due = |pod: &&Object| counts_as_removed(pod) && self.scope().identity.controls(pod);
        let pods = Vec::from_iter(state.all(POD).filter(is_due));
        if pods.is_empty() {
            return Ok(());
        }
        let others = self.scope().read_kinds([SERVICE, NETWORK_POLICY, CONFIG_MAP, SECRET]).await?;
        let is_theirs = |object: &&Object| pods.iter().any(|pod| owner_of(object) == Some(pod.metadata("uid")));
        let all = others.objects.values().filter(is_theirs).chain(pods.iter().copied());
        self.carry_out(all.map(|object| Operation::delete(object, Cascade::Foreground))).await.map(drop)
    }

    /// The Services that lead to the pod called `name`, but for those whose names are taken.
    async fn names(&self, member: &Member<'_>, name: &str, options: &RunOptions) -> Result<Vec<Object>, Stop> {
        let is_alias = |object: &&Object| {
            matches!(object.role, Role::Address | Role::Alias) && object.owner == Owner::Service(member.name.clone())
        };
        let aliases = self.release.objects.iter().filter(is_alias).filter(|_| options.uses_aliases).map(Object::name);
        // The name of a Service starts with a letter.
        let given = options.name.as_deref().filter(|name| name.starts_with(char::is_alphabetic));
        let (services, mut free) = (self.scope().api.of(SERVICE, self.scope().namespace()), Vec::new());
        for own in aliases.chain(given) {
            if services.get(own).await?.is_none() {
                let spec = Map::of("clusterIP", "None").with("publishNotReadyAddresses", true);
                let spec = spec.with("selector", Map::of(ONE_OFF, name));
                free.push(Object::from(Node::from(header(SERVICE.name, Map::of("name", own)).with("spec", spec))));
            }
        }
        Ok(free)
    }

    /// Creates what goes with the `pod`, and is deleted with it.
    async fn belongings(
        &self,
        member: &Member<'_>,
        one_off: &OneOff,
        pod: &Object,
        options: &RunOptions,
    ) -> Result<Vec<Operation>, Stop> {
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
        let names = self.names(member, name, options).await?;
        Ok(one_off.configs.iter().cloned().chain(policy).chain(names).map(owned).collect())
    }
}
