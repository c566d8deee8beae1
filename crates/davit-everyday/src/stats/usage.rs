//! How much of the processor and the memory a container uses.

use davit_object::{Object, quantity};

pub(super) const SCRIPT: &str = include_str!("usage.sh");

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Usage {
    pub cores: f64,
    /// In bytes, without the cache that the kernel would give up first.
    pub memory: u64,
}

impl Usage {
    /// From the PodMetrics of its pod.
    pub(super) fn of_metrics(metrics: &Object, container: &str) -> Option<Self> {
        let own = metrics.body.get("containers").items().iter().find(|own| own.get("name").text() == container)?;
        let amount = |resource| quantity::parse(own.dig(&["usage", resource]).text());
        Some(Usage { cores: amount("cpu")?, memory: amount("memory")? as u64 })
    }

    /// From what [`SCRIPT`] has printed.
    pub(super) fn of_cgroup(printed: &str) -> Option<Self> {
        let values = |key: &'static str| {
            let lines = printed.lines().filter_map(move |line| line.strip_prefix(key)?.strip_prefix(' '));
            lines.filter_map(|rest| rest.split(' ').next()?.parse::<f64>().ok())
        };
        let growth = |key| Some(values(key).nth(1)? - values(key).next()?);
        let seconds = growth("usage_usec").map(|time| time / 1e6).or(growth("usage_nsec").map(|time| time / 1e9))?;
        let cache = values("total_inactive_file").chain(values("inactive_file")).next().unwrap_or_default();
        let cores = seconds / growth("uptime").filter(|seconds| *seconds > 0.0)?;
        Some(Usage { cores, memory: (values("memory").next()? - cache) as u64 })
    }
}

#[cfg(test)]
mod tests {
    use davit_document::parse_single;

    use super::*;

    #[test]
    fn each_source_gives_the_same_usage() {
        let metrics = "{containers: [{name: other, usage: {cpu: '1', memory: 1Gi}}, {name: app, usage: {cpu: 250000000n, memory: 3Ki}}]}";
        let first = "uptime 10.00 3.00\nusage_nsec 1000000000\nuptime 10.50 3.10\nusage_nsec 1125000000\nmemory 4096\ninactive_file 0\ntotal_inactive_file 1024";
        let second = "uptime 10.00 3.00\nusage_usec 1000000\nuser_usec 7\nuptime 10.50 3.10\nusage_usec 1125000\nmemory 4096\ninactive_file 1024";
        let found = [
            Usage::of_metrics(&parse_single(metrics).unwrap().into(), "app"),
            Usage::of_cgroup(first),
            Usage::of_cgroup(second),
        ];
        assert_eq!(found, [Some(Usage { cores: 0.25, memory: 3072 }); 3]);
        assert_eq!(Usage::of_cgroup("uptime 10.00 3.00\nuptime 10.50 3.10"), None);
    }
}
