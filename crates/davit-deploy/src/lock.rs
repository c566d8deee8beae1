//! A Lease by which the runs of one application take turns.

use std::time::Duration;

use davit_cluster::{Collection, Error};
use davit_document::{Code, Diagnostic, Map, Text, text};
use davit_object::Object;
use davit_object::kinds::LEASE;
use jiff::Timestamp;
use tokio::time::{Instant, sleep, timeout};

use crate::Stop;
use crate::application::Scope;

/// A Lease that has not been renewed for this long belongs to a run that was killed.
const EXPIRY: Duration = Duration::from_secs(10);
const RENEWAL: Duration = Duration::from_secs(2);
const POLL: Duration = Duration::from_millis(500);
/// For how long the cluster may be out of reach before the run gives up.
const OUTAGE: Duration = Duration::from_secs(30);

pub(crate) struct Lock<'a> {
    leases: Collection<'a>,
    holder: Text,
    /// As it was last written.
    lease: Object,
}

impl<'a> Lock<'a> {
    pub(crate) async fn acquire(scope: &'a Scope<'_>) -> Result<Self, Stop> {
        let (leases, name) = (scope.api.of(LEASE, scope.namespace()), scope.identity.record_name());
        let host = hostname::get().unwrap_or_default();
        let holder = text!("process {} on {}, since {}", std::process::id(), host.display(), Timestamp::now());
        // Clocks differ, so only the time that has passed here counts.
        let mut unchanged: Option<(Text, Instant)> = None;
        loop {
            let attempt = match leases.get(&name).await? {
                None => leases.create(Map::of("name", &name), held_by(&holder)).await,
                // The answer to an earlier attempt was lost.
                Some(lease) if holder_of(&lease) == holder => Ok(lease),
                Some(lease) => {
                    if unchanged.is_none() {
                        scope.step(format!("Waiting for another run of davit to end: {}", holder_of(&lease)));
                    }
                    let version = Text::from(lease.metadata("resourceVersion"));
                    let same = unchanged.take().filter(|(seen, _)| *seen == version);
                    let (_, since) = unchanged.insert(same.unwrap_or((version, Instant::now())));
                    if since.elapsed() < EXPIRY {
                        sleep(POLL).await;
                        continue;
                    }
                    leases.update(&lease, held_by(&holder)).await
                }
            };
            match attempt {
                Ok(lease) => return Ok(Lock { leases, holder, lease }),
                Err(error) if error.is_conflict() => sleep(POLL).await,
                Err(error) if error.has_status(404) && unchanged.take().is_some() => {}
                Err(error) => return Err(error.into()),
            }
        }
    }

    /// Renews the Lease, and ends only if it is lost.
    pub(crate) async fn keep(&mut self) -> Stop {
        let mut renewed = Instant::now();
        loop {
            sleep(RENEWAL).await;
            match timeout(EXPIRY, self.renew()).await {
                Ok(Ok(true)) => renewed = Instant::now(),
                Ok(Ok(false)) => {
                    let error = Diagnostic::error(Code::LockLost, "another run of davit has taken over");
                    return error
                        .help("this run was out of touch for too long; run it again if it is still wanted")
                        .into();
                }
                Ok(Err(error)) if error.has_status(401) => return error.into(),
                _ if renewed.elapsed() > OUTAGE => {
                    let error = Diagnostic::error(Code::ClusterFailed, "the connection to the cluster is lost");
                    return error.help("run the same command again; it goes on where it stopped").into();
                }
                _ => {}
            }
        }
    }

    /// False if another run holds it.
    async fn renew(&mut self) -> Result<bool, Error> {
        let lease = match self.leases.update(&self.lease, held_by(&self.holder)).await {
            Err(error) if error.is_conflict() || error.has_status(404) => self.leases.get(self.lease.name()).await?,
            outcome => Some(outcome?),
        };
        let own = lease.filter(|lease| holder_of(lease) == self.holder);
        Ok(own.map(|lease| self.lease = lease).is_some())
    }

    /// If that fails, the Lease expires.
    pub(crate) async fn release(mut self) {
        let release = async {
            if self.renew().await? {
                self.leases.delete(self.lease.name(), Some(self.lease.metadata("uid"))).await?;
            }
            Ok::<(), Error>(())
        };
        drop(timeout(RENEWAL, release).await);
    }
}

fn holder_of(lease: &Object) -> &str {
    lease.spec().get("holderIdentity").text()
}

fn held_by(holder: &str) -> Map {
    let spec = Map::of("holderIdentity", holder)
        .with("leaseDurationSeconds", EXPIRY.as_secs() as i64)
        .with("renewTime", format!("{:.6}", Timestamp::now()));
    Map::of("spec", spec)
}
