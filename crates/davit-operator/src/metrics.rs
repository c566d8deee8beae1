//! What Prometheus may scrape.

use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

type Labels<const N: usize> = [(&'static str, &'static str); N];

pub(crate) struct Metrics {
    admissions: Family<Labels<2>, Counter>,
    admission_seconds: Family<Labels<1>, Histogram>,
    tasks: Family<Labels<2>, Counter>,
    pub(crate) tasks_pending: Gauge,
    pub(crate) snapshots_made: Counter,
    pub(crate) snapshots_removed: Counter,
    pub(crate) leader: Gauge,
}

impl Metrics {
    pub(crate) fn new() -> Self {
        Metrics {
            admissions: Family::default(),
            admission_seconds: Family::new_with_constructor(|| Histogram::new(exponential_buckets(0.000_25, 2.0, 16))),
            tasks: Family::default(),
            tasks_pending: Gauge::default(),
            snapshots_made: Counter::default(),
            snapshots_removed: Counter::default(),
            leader: Gauge::default(),
        }
    }

    pub(crate) fn count_admission(&self, hook: &'static str, outcome: &'static str, took: Duration) {
        self.admissions.get_or_create(&[("hook", hook), ("outcome", outcome)]).inc();
        self.admission_seconds.get_or_create(&[("hook", hook)]).observe(took.as_secs_f64());
    }

    pub(crate) fn count_task(&self, task: &'static str, succeeded: bool) {
        self.tasks.get_or_create(&[("task", task), ("outcome", if succeeded { "done" } else { "failed" })]).inc();
    }

    pub(crate) fn to_text(&self) -> String {
        let mut registry = Registry::with_prefix("davit");
        registry.register("admissions", "Requests to the webhooks", self.admissions.clone());
        registry.register("admission_seconds", "Time taken to answer them", self.admission_seconds.clone());
        registry.register("tasks", "Tasks of the controller", self.tasks.clone());
        registry.register("tasks_pending", "Tasks that wait for their turn", self.tasks_pending.clone());
        registry.register("snapshots_made", "Snapshots that this replica made", self.snapshots_made.clone());
        registry.register("snapshots_removed", "Snapshots that this replica removed", self.snapshots_removed.clone());
        registry.register("leader", "Whether this replica holds the lease", self.leader.clone());
        let mut text = String::new();
        // Writing to a string cannot fail.
        let _ = prometheus_client::encoding::text::encode(&mut text, &registry);
        text
    }
}
