//! The leader's loops. They keep no queue: what is to be done is read off the cache each time, so nothing is lost with
//! a process.
//!
//! Each write is safe even if another replica writes too; the Lease only avoids duplicate work. A pin is an empty
//! patch, which makes the webhook do the work. So the fields keep their field manager, whose next server-side apply
//! would otherwise have a conflict.

mod agenda;
mod cleanup;
mod events;
mod perform;
mod tasks;

use std::time::Duration;

use futures::{StreamExt, stream};
use tokio::time::{Instant, sleep, timeout_at};

use self::agenda::Agenda;
use crate::Operator;

/// After this many tasks the cache is read again, so that a flood of maps does not keep a workload waiting.
const BATCH: usize = 16;
const TASKS_AT_ONCE: usize = 4;
/// Lets changes that come together be read together.
const PAUSE: Duration = Duration::from_millis(50);

/// Runs until it is dropped.
pub(crate) async fn lead(operator: &Operator) {
    while !operator.cache.is_loaded() {
        sleep(PAUSE).await;
    }
    let clean_up = async {
        while let Err(error) = operator.adopt().await {
            tracing::warn!(%error, "the snapshots from before the key could not be signed");
            sleep(40 * PAUSE).await;
        }
        cleanup::run(operator).await;
    };
    tokio::join!(reconcile(operator), clean_up);
}

async fn reconcile(operator: &Operator) {
    let (mut agenda, mut removed) = (Agenda::new(), 0);
    loop {
        // That may have made room in a quota.
        if std::mem::replace(&mut removed, operator.metrics.snapshots_removed.get()) != removed {
            agenda.hurry(|task: &tasks::Task| !matches!(task, tasks::Task::Repin { .. }), Instant::now());
        }
        let wanted = tasks::wanted(&operator.cache.read(), &operator.workloads);
        operator.metrics.tasks_pending.set(wanted.len().try_into().unwrap_or(i64::MAX));
        let due = agenda.take_due(wanted, BATCH, Instant::now());
        let perform = |task: tasks::Task| async move {
            let outcome = task.perform(operator).await;
            operator.metrics.count_task(task.name(), outcome.is_ok());
            // A conflict only says that another replica did the same.
            if let Some(error) = outcome.err().filter(|error| !error.is_conflict()) {
                tracing::warn!(task = task.name(), %error, "a task failed and will be tried again");
            }
        };
        stream::iter(due).for_each_concurrent(TASKS_AT_ONCE, perform).await;
        sleep(PAUSE).await;
        match agenda.next_turn() {
            Some(turn) => timeout_at(turn, operator.cache.changed.notified()).await.unwrap_or_default(),
            None => operator.cache.changed.notified().await,
        }
    }
}
