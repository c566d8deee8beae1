//! What `watch` does for one service.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::Duration;

use davit_document::{Code, Diagnostic, Node, Text};
use davit_object::Object;
use davit_object::kinds::POD;
use davit_object::release::WatchAction;
use tokio::time::Instant;

use super::overlay::{self, Overlay};
use super::rule::Rule;
use crate::run::escaped;
use crate::shell::Shell;
use crate::{ExecOptions, LookUp, Running};
use davit_changes::Cascade;
use davit_deploy::Stop;
use davit_plan::Operation;
use davit_plan::objects::status;
use davit_plan::planner::lifecycle::replacing_pods;
use davit_plan::state::Member;
use davit_volume::Script;

/// After a failure it waits this long, and then ever longer.
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

pub(super) struct Watched<'a> {
    running: &'a Running<'a>,
    pub(super) member: &'a Member<'a>,
    pub(super) rules: Vec<Rule<'a>>,
    /// By their ids, which a restart changes.
    containers: HashMap<Text, Synced<'a>>,
    /// The Secret that `sync+restart` has mounted.
    overlay: Option<Object>,
    look_up: &'a LookUp<'a>,
    /// The container's whole command, if it can copy those files to their places first.
    copying_command: Option<Vec<Node>>,
}

struct Synced<'a> {
    shell: Shell<'a>,
    /// The last batch of changes that it has.
    batch: u64,
    /// The batch that has failed last, with the pause after it and its end.
    failure: Option<(u64, Duration, Instant)>,
}

/// What a batch of changes asks for besides copying, the least first.
#[derive(Clone, Copy, PartialEq, PartialOrd, Eq, Ord)]
pub(super) enum Need {
    Sync,
    Restart,
    Rebuild,
}

impl<'a> Watched<'a> {
    pub(super) fn new(running: &'a Running<'a>, member: &'a Member<'a>, look_up: &'a LookUp<'a>) -> Result<Self, Stop> {
        let written = member.service.iter().flat_map(|service| &service.watch);
        if let Some(rule) = written.clone().find(|rule| rule.action == WatchAction::Rebuild && rule.build.is_none()) {
            return Err(Diagnostic::error(Code::MissingKey, "a rule that rebuilds needs the service's `build`")
                .at(rule.span, "")
                .into());
        }
        let rules = written.map(Rule::new).collect::<Result<_, _>>().map_err(|error| *error)?;
        Ok(Watched {
            running,
            member,
            rules,
            containers: HashMap::new(),
            overlay: None,
            look_up,
            copying_command: None,
        })
    }

    /// None if these paths are nothing to it.
    pub(super) fn note(&mut self, paths: &[PathBuf], batch: u64) -> Option<Need> {
        let need = |rule: &mut Rule| {
            rule.note(paths, batch).then_some(match rule.written.action {
                WatchAction::Rebuild => Need::Rebuild,
                WatchAction::Restart | WatchAction::SyncAndRestart => Need::Restart,
                WatchAction::Sync | WatchAction::SyncAndExec(_) => Need::Sync,
            })
        };
        self.rules.iter_mut().filter_map(need).max()
    }

    fn overlay(&self) -> Option<Overlay> {
        let mounted = self.rules.iter().filter(|rule| rule.written.action == WatchAction::SyncAndRestart);
        Overlay::new(mounted.map(|rule| rule.update(0, (0, 0))))
    }

    /// Whether a restart would lack changes that a new image would have.
    pub(super) fn needs_image(&self) -> bool {
        self.rules.iter().any(|rule| rule.written.build.is_some()) && self.overlay().is_none()
    }

    /// Forgets the changes that a new image has.
    pub(super) fn note_build(&mut self) {
        for rule in self.rules.iter_mut().filter(|rule| rule.written.action == WatchAction::SyncAndRestart) {
            let context = rule.written.build.as_ref().map(|(context, _)| context);
            rule.changed.retain(|path, _| context.is_none_or(|context| !path.starts_with(context)));
        }
    }

    /// Restarts the service with the files of its `sync+restart` rules. Without `always`, only if there are any.
    pub(super) async fn restart(&mut self, always: bool) -> Result<(), Stop> {
        let (scope, name) = (self.running.scope(), &self.member.name);
        let Some(overlay) = self.overlay() else {
            let message = format!("`sync+restart` cannot carry this change to service `{name}`");
            let help = "it carries up to 500 changed files and 1 MiB, and no deletion or link; `davit up` brings a bound folder up to date";
            return Err(Diagnostic::error(Code::CannotCopy, message).help(help).into());
        };
        if self.member.is_job() || (overlay.is_empty() && !always) {
            return Ok(());
        }
        scope.step(format!("Restarting {name}"));
        let state = scope.read_kinds([POD]).await?;
        // A container that has crashed cannot be asked, so the last answer holds.
        if let Some(pod) = state.all(POD).find(|pod| self.member.owns(pod) && self.member.runs_in(pod)) {
            self.copying_command = self.copying_command(pod, &overlay).await;
        }
        let (own, command) = (self.own_container(), self.copying_command.as_deref());
        let mounting = (!overlay.is_empty()).then(|| overlay.mounting(&scope.identity, self.member, own, command));
        let secret = self.running.carry_out(mounting.into_iter().flatten()).await?.pop();
        let operations = if secret.as_ref().map(Object::name) == self.overlay.as_ref().map(Object::name) {
            replacing_pods(&state, &self.member.workload)
        } else {
            let earlier = std::mem::replace(&mut self.overlay, secret).filter(|_| self.overlay.is_some());
            Vec::from_iter(earlier.map(|secret| Operation::delete(&secret, Cascade::Background)))
        };
        self.running.carry_out(operations).await.map(drop)
    }

    /// As the release has it, without what an earlier `watch` has added.
    fn own_container(&self) -> Option<&'a Node> {
        let workload = self.running.converted(self.member).unwrap_or(&self.member.workload);
        self.member.container_in(workload)
    }

    /// None unless the container has a shell and may write to the folders of these files, and its command is known.
    async fn copying_command(&self, pod: &Object, overlay: &Overlay) -> Option<Vec<Node>> {
        let (container, arguments) = (&self.member.container, overlay.paths());
        let script = Script { pod: pod.name(), container, start: &[], text: overlay::CAN_COPY, arguments: &arguments };
        let code = script.run(&self.running.pods(), None, async |_| Ok(())).await;
        code.ok().filter(|code| *code == Some(0) && !overlay.is_empty())?;
        let (image, look_up) = (status::container(pod, container)?.spec.get("image").text(), self.look_up);
        let own = self.own_container()?;
        // The lookup blocks, with a runtime of its own.
        let look_up = || std::thread::scope(|scope| scope.spawn(|| look_up(image)).join().ok())?;
        let words = |key: &str| own.get(key).present().map(|list| list.items().to_vec());
        match words("command") {
            Some(program) => Some([program, words("args").unwrap_or_default()].concat()),
            None => {
                let [entrypoint, command] = look_up()?.map(|words| Vec::from_iter(words.iter().map(escaped)));
                Some([entrypoint, words("args").unwrap_or(command)].concat())
            }
        }
    }

    /// Brings each container that runs up to the `batch`. Returns the failures that are new.
    pub(super) async fn sync(&mut self, pods: &[&Object], batch: u64) -> Vec<Stop> {
        let (member, mut failures) = (self.member, Vec::new());
        let id = |pod: &Object| {
            status::container(pod, &member.container)
                .map(|container| Text::from(container.status.get("containerID").text()))
        };
        let current: HashMap<Text, &Object> =
            pods.iter().filter(|pod| member.runs_in(pod)).filter_map(|pod| Some((id(pod)?, *pod))).collect();
        self.containers.retain(|id, _| current.contains_key(id));
        for (id, pod) in current {
            let shell = || Shell::new(self.running, pod, &member.container);
            let synced =
                self.containers.entry(id).or_insert_with(|| Synced { shell: shell(), batch: 0, failure: None });
            let failure = synced.failure.filter(|(failed, ..)| *failed == batch);
            if synced.batch == batch || failure.is_some_and(|(_, _, until)| Instant::now() < until) {
                continue;
            }
            match synced.catch_up(self.running, &self.rules, (member, pod)).await {
                Ok(()) => (synced.batch, synced.failure) = (batch, None),
                Err(stop) => {
                    let pause = failure.map_or(FIRST_PAUSE, |(_, pause, _)| (pause * 2).min(LONGEST_PAUSE));
                    (synced.shell, synced.failure) = (shell(), Some((batch, pause, Instant::now() + pause)));
                    // The first may only mean that a file was still being written, or that the container has just ended.
                    failures.extend((pause == FIRST_PAUSE * 2).then_some(stop));
                }
            }
        }
        failures
    }
}

impl Synced<'_> {
    async fn catch_up(
        &mut self,
        running: &Running<'_>,
        rules: &[Rule<'_>],
        (member, pod): (&Member<'_>, &Object),
    ) -> Result<(), Stop> {
        let (user, group) = self.shell.user().unwrap_or_default();
        for rule in
            rules.iter().filter(|rule| matches!(rule.written.action, WatchAction::Sync | WatchAction::SyncAndExec(_)))
        {
            let mut update = rule.update(self.batch, (user.unsigned_abs(), group.unsigned_abs()));
            update.removed.retain(|path| !is_in_volume(pod, &member.container, path, &rule.written.target));
            if !update.has_content && update.removed.is_empty() {
                continue;
            }
            self.shell.remove(&update.removed).await?;
            if update.has_content {
                // The files get the present time, since an archive has only whole seconds and a reloader goes by the time.
                self.shell.put("/", &update.content, &["-m"]).await?;
            }
            running.scope().step(format!("Synced {} of {} in {}", rule.written.target, member.name, pod.name()));
            if let WatchAction::SyncAndExec(command) = &rule.written.action {
                let options = ExecOptions {
                    command: command.clone(),
                    index: None,
                    has_terminal: false,
                    has_input: false,
                    is_detached: false,
                };
                match running.execute((pod.name(), &member.container), &options, None).await? {
                    0 => {}
                    code => {
                        running.scope().step(format!("The `exec` of {} has ended with exit code {code}", member.name))
                    }
                }
            }
        }
        Ok(())
    }
}

/// Whether `path` is in a PVC, or in anything that is mounted below the rule's `target`.
fn is_in_volume(pod: &Object, container: &str, path: &str, target: &str) -> bool {
    let Some((mount, volume)) = pod.volume_at(container, path) else { return false };
    let is_below_target = !std::path::Path::new(target).starts_with(mount.get("mountPath").text());
    is_below_target || !volume.get("persistentVolumeClaim").is_null()
}
