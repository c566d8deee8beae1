//! `watch`: carries changed files to the containers that run.
//!
//! Each rule notes which paths have changed, and in which batch. Each container has come as far as some batch, and a new
//! one starts from none. So a container that restarts gets all changes again.

mod filter;
mod overlay;
mod rule;
mod service;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use davit_cluster::Mirror;
use davit_document::{Code, Diagnostic, Severity};
use davit_object::kinds::POD;
use futures::future::LocalBoxFuture;
use notify::event::ModifyKind;
use notify::{EventKind, RecursiveMode, Watcher};
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout, timeout_at};

use self::service::{Need, Watched};
use crate::{LookUp, Running};
use davit_changes::Cascade;
use davit_deploy::Stop;
use davit_plan::Operation;
use davit_plan::objects::status::is_stuck;
use davit_plan::state::Member;

/// Changes that come this close together are one batch, unless they go on for too long.
const QUIET: Duration = Duration::from_millis(50);
const LONGEST_BATCH: Duration = Duration::from_secs(1);
const TICK: Duration = Duration::from_millis(500);

/// Builds these services and brings them up. It reports a failure itself, and then gives false.
pub type Rebuild = dyn Fn(Vec<String>) -> LocalBoxFuture<'static, bool>;

impl Running<'_> {
    /// Fails if none of the `named` services, or else of all, has anything to watch.
    pub fn check_watch(&self, named: &[String]) -> Result<(), Stop> {
        let mut chosen = self
            .release
            .services
            .iter()
            .filter(|service| named.is_empty() || named.iter().any(|name| service.name == name));
        if chosen.any(|service| !service.watch.is_empty()) {
            return Ok(());
        }
        let error = Diagnostic::error(Code::NothingToWatch, "there is nothing to watch");
        Err(error.help("give a service `develop.watch`, or bind its source code over what its build has copied").into())
    }

    /// It runs until it is dropped.
    pub(crate) async fn watch(
        &self,
        members: &[Member<'_>],
        rebuild: &Rebuild,
        look_up: &LookUp<'_>,
    ) -> Result<(), Stop> {
        let own =
            members.iter().filter(|member| member.is_deployed() && !self.scope().identity.shares(&member.workload));
        let mut services = own.map(|member| Watched::new(self, member, look_up)).collect::<Result<Vec<_>, _>>()?;
        services.retain(|service| !service.rules.is_empty());
        let (sender, mut changes) = mpsc::unbounded_channel();
        let mut watcher = watch_files(&services, sender)?;
        let mut mirror = Mirror::new(&self.scope().api, self.scope().namespace(), [POD]);
        mirror.complete().await?;
        for service in &mut services {
            self.warn(service.restart(false).await.err());
        }
        self.scope().step(format!(
            "Watching the files of {}",
            Vec::from_iter(services.iter().map(|service| service.member.name.as_str())).join(", ")
        ));
        // The first batch is that of `initial_sync`.
        let mut batch = 1;
        loop {
            for service in &mut services {
                let pods = Vec::from_iter(mirror.all(POD).filter(|pod| service.member.owns(pod)));
                self.warn(service.sync(&pods, batch).await);
            }
            tokio::select! {
                biased;
                Some(first) = changes.recv() => {
                    batch += 1;
                    let paths = gather(first, &mut changes).await;
                    await_new_folders(&mut watcher);
                    self.react(&mut services, &mirror, (&paths, batch), rebuild).await;
                }
                change = timeout(TICK, mirror.change()) => change.unwrap_or(Ok(()))?,
            }
            // The containers may have changed while files were copied or an image was built.
            while let Some(change) = futures::FutureExt::now_or_never(mirror.change()) {
                change?;
            }
        }
    }

    async fn react(
        &self,
        services: &mut [Watched<'_>],
        mirror: &Mirror,
        (paths, batch): (&[PathBuf], u64),
        rebuild: &Rebuild,
    ) {
        let mut rebuilt = Vec::new();
        for service in services {
            let member = service.member;
            match service.note(paths, batch) {
                Some(Need::Rebuild) => rebuilt.push(service),
                Some(Need::Restart) if service.needs_image() => rebuilt.push(service),
                Some(need) => {
                    if need == Need::Restart {
                        self.warn(service.restart(true).await.err());
                    }
                    // The change may mend a crash, after which the kubelet would wait for minutes.
                    let stuck = mirror.all(POD).filter(|pod| member.owns(pod) && !member.is_job() && is_stuck(pod));
                    self.warn(self.carry_out(stuck.map(|pod| Operation::delete(pod, Cascade::Background))).await.err());
                }
                None => {}
            }
        }
        let names = Vec::from_iter(rebuilt.iter().map(|service| service.member.name.to_string()));
        if !names.is_empty() {
            self.scope().step(format!("Rebuilding {}", names.join(", ")));
            if rebuild(names).await {
                for service in rebuilt {
                    service.note_build();
                    self.warn(service.restart(false).await.err());
                }
            }
        }
    }

    /// The next change may mend it, so no failure ends `watch`.
    fn warn(&self, failures: impl IntoIterator<Item = Stop>) {
        for stop in failures {
            let Stop::Failed(errors) = stop else { continue };
            for mut error in errors {
                error.severity = Severity::Warning;
                self.scope().console.message(error);
            }
        }
    }
}

fn watch_files(
    services: &[Watched],
    sender: mpsc::UnboundedSender<Vec<PathBuf>>,
) -> Result<impl Watcher + use<>, Stop> {
    let rules = Vec::from_iter(services.iter().flat_map(|service| &service.rules).map(|rule| rule.written));
    let tops = Vec::from_iter(rules.iter().map(|rule| rule.path.clone()));
    let handle = move |event: notify::Result<notify::Event>| {
        let paths = match event {
            Ok(event) if event.need_rescan() => tops.clone(),
            Ok(notify::Event { kind: EventKind::Access(_), .. }) | Err(_) => return,
            // A folder changes with each file in it.
            Ok(notify::Event { kind: EventKind::Modify(change), mut paths, .. })
                if !matches!(change, ModifyKind::Name(_)) =>
            {
                paths.retain(|path| !path.is_dir());
                paths
            }
            Ok(event) => event.paths,
        };
        drop(sender.send(paths));
    };
    let failed = |error: notify::Error| Diagnostic::error(Code::FileUnreadable, format!("cannot watch files: {error}"));
    let mut watcher = notify::recommended_watcher(handle).map_err(failed)?;
    // An editor saves a file by putting another in its place, which only the folder sees.
    let mut places =
        Vec::from_iter(rules.iter().map(|rule| match rule.path.parent().filter(|_| !rule.path.is_dir()) {
            Some(folder) => (folder, RecursiveMode::NonRecursive, rule.span),
            None => (rule.path.as_path(), RecursiveMode::Recursive, rule.span),
        }));
    places.sort_by_key(|(path, mode, _)| (*path, *mode != RecursiveMode::Recursive));
    places.dedup_by(|(path, ..), (above, mode, _)| {
        path == above || (*mode == RecursiveMode::Recursive && path.starts_with(above))
    });
    for (path, mode, span) in places {
        watcher.watch(path, mode).map_err(|error| failed(error).at(span, ""))?;
    }
    Ok(watcher)
}

async fn gather(first: Vec<PathBuf>, changes: &mut mpsc::UnboundedReceiver<Vec<PathBuf>>) -> Vec<PathBuf> {
    let (mut paths, end) = (BTreeSet::from_iter(first), Instant::now() + LONGEST_BATCH);
    while let Ok(Some(more)) = timeout_at(end.min(Instant::now() + QUIET), changes.recv()).await {
        paths.extend(more);
    }
    paths.into_iter().collect()
}

/// The watcher's thread tells of a new folder before it watches that. A file that came between our look into the folder and
/// that moment would be missed for good. The thread answers a request only once it has caught up.
fn await_new_folders(watcher: &mut impl Watcher) {
    drop(watcher.configure(notify::Config::default()));
}
