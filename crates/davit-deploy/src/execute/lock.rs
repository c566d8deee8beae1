//! The leases by which runs take turns. Each is a ConfigMap, since EKS does not let an editor write a Lease object.

use std::future::poll_fn;
use std::ops::ControlFlow::{Break, Continue};
use std::task::Poll;
use std::time::{Duration, SystemTime};

use davit_cluster::Error;
use davit_document::{Code, Diagnostic, Map, Text, text};
use davit_object::Object;
use davit_object::kinds::CONFIG_MAP;
use jiff::Timestamp;
use tokio::time::{Instant, sleep, timeout};

use super::Executor;
use crate::Stop;
use crate::wait::poll;

/// A lease that has not been renewed for this long belongs to a run that was killed.
const EXPIRY: Duration = Duration::from_secs(10);
/// Its holder does nothing once it is this old, until it is renewed.
const TRUSTED: Duration = Duration::from_secs(8);
const RENEWAL: Duration = Duration::from_secs(2);
/// For how long the cluster may be out of reach before the run gives up.
const OUTAGE: Duration = Duration::from_secs(30);
/// For how long a run waits for its turn.
const PATIENCE: Duration = Duration::from_secs(3600);

/// What the leases of this run name as their holder.
pub(super) fn holder() -> Text {
    let host = hostname::get().unwrap_or_default();
    text!("process {} on {}, since {}", std::process::id(), host.display(), Timestamp::now())
}

#[derive(Clone)]
pub(super) struct Lease {
    /// As it was last written.
    object: Object,
    /// When that write was sent. The first clock stands still while the machine sleeps, and the second can be set.
    sent: (Instant, SystemTime),
}

fn now() -> (Instant, SystemTime) {
    (Instant::now(), SystemTime::now())
}

impl Lease {
    fn is_trusted(&self) -> bool {
        self.sent.0.elapsed().max(self.sent.1.elapsed().unwrap_or_default()) < TRUSTED
    }
}

impl Executor<'_> {
    pub(crate) async fn lock(&self, name: Text) -> Result<(), Stop> {
        if self.holds(&name) {
            return Ok(());
        }
        // Clocks differ, so only the time that has passed here counts.
        let (leases, mut unchanged) = (self.usual(CONFIG_MAP), None::<(Text, Instant)>);
        let taken = |holder: &str| {
            let error = Diagnostic::error(
                Code::WaitTimeout,
                format!("another run of davit is still changing this project: {holder}"),
            );
            Ok(Continue(error.help("nothing has been changed; end that run, or wait for it")))
        };
        let lease = poll(PATIENCE, async || {
            let (found, sent) = (leases.get(&name).await?, now());
            let attempt = match found {
                None => leases.create(Map::of("name", &name), held_by(&self.holder)).await,
                // The answer to an earlier attempt was lost.
                Some(lease) if holder_of(&lease) == self.holder => leases.update(&lease, held_by(&self.holder)).await,
                Some(lease) => {
                    if unchanged.is_none() {
                        self.scope.step(format!("Waiting for another run of davit to end: {}", holder_of(&lease)));
                    }
                    let version = Text::from(lease.metadata("resourceVersion"));
                    let same = unchanged.take().filter(|(seen, _)| *seen == version);
                    if unchanged.insert(same.unwrap_or((version, Instant::now()))).1.elapsed() < EXPIRY {
                        return taken(holder_of(&lease));
                    }
                    leases.update(&lease, held_by(&self.holder)).await
                }
            };
            match attempt {
                Ok(object) if holder_of(&object) == self.holder => Ok(Break(Lease { object, sent })),
                Ok(other) => taken(holder_of(&other)),
                Err(error) if error.is_conflict() || (error.has_status(404) && unchanged.take().is_some()) => {
                    taken("it has just begun")
                }
                Err(error) => Err(error.into()),
            }
        });
        let lease = lease.await?;
        self.leases.borrow_mut().push(lease);
        Ok(())
    }

    /// Renews the leases that `work` takes. The work rests whenever another run could think one of them expired.
    pub(crate) async fn while_locked(&self, work: impl Future<Output = Result<(), Stop>>) -> Result<(), Stop> {
        let mut work = std::pin::pin!(work);
        let is_trusted = || self.leases.borrow().iter().all(Lease::is_trusted);
        // The end of a renewal wakes this task, and so the work.
        tokio::select! {
            biased;
            lost = self.keep() => Err(lost),
            outcome = poll_fn(|context| if is_trusted() { work.as_mut().poll(context) } else { Poll::Pending }) => outcome,
        }
    }

    /// If that fails, they expire.
    pub(crate) async fn unlock(&self, is_chosen: impl Fn(&str) -> bool) {
        let chosen = Vec::from_iter(self.leases.borrow_mut().extract_if(.., |lease| is_chosen(lease.object.name())));
        let release = async |lease: Lease| match self.renewed(&lease).await? {
            Some(Lease { object, .. }) => {
                self.usual(CONFIG_MAP).delete(object.name(), Some(object.metadata("uid"))).await
            }
            None => Ok(()),
        };
        drop(timeout(RENEWAL, futures::future::join_all(chosen.into_iter().map(release))).await);
    }

    fn holds(&self, name: &str) -> bool {
        self.leases.borrow().iter().any(|lease| lease.object.name() == name)
    }

    /// Ends only if a lease is lost.
    async fn keep(&self) -> Stop {
        loop {
            sleep(RENEWAL).await;
            let leases = self.leases.borrow().clone();
            for lease in leases {
                let (outcome, name) = (timeout(EXPIRY, self.renewed(&lease)).await, lease.object.name());
                match outcome {
                    _ if !self.holds(name) => {}
                    Ok(Ok(Some(renewed))) => {
                        self.leases
                            .borrow_mut()
                            .iter_mut()
                            .filter(|own| own.object.name() == name)
                            .for_each(|own| *own = renewed.clone());
                    }
                    Ok(Ok(None)) => {
                        let error = Diagnostic::error(Code::LockLost, "another run of davit has taken over");
                        return error
                            .help("this run had no connection to the cluster for too long; run it again if you still want it")
                            .into();
                    }
                    Ok(Err(error)) if error.has_status(401) => return error.into(),
                    _ if lease.sent.0.elapsed() > OUTAGE => {
                        let error = Diagnostic::error(Code::ClusterFailed, "the connection to the cluster is lost");
                        return error.help("run the same command again; it goes on where it stopped").into();
                    }
                    _ => {}
                }
            }
        }
    }

    /// None if another run holds it.
    async fn renewed(&self, lease: &Lease) -> Result<Option<Lease>, Error> {
        let (leases, sent) = (self.usual(CONFIG_MAP), now());
        match leases.update(&lease.object, held_by(&self.holder)).await {
            Err(error) if error.is_conflict() || error.has_status(404) => {
                let own = leases.get(lease.object.name()).await?.filter(|found| holder_of(found) == self.holder);
                Ok(own.map(|object| Lease { object, sent: lease.sent }))
            }
            outcome => Ok(Some(Lease { object: outcome?, sent })),
        }
    }
}

fn holder_of(lease: &Object) -> &str {
    lease.body.dig(&["data", "holder"]).text()
}

fn held_by(holder: &str) -> Map {
    Map::of("data", Map::of("holder", holder).with("renewed", Timestamp::now().to_string()))
}
