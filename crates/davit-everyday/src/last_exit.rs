//! How a service's program has last ended.

use davit_document::Node;
use davit_object::Object;
use davit_plan::objects::status;
use jiff::Timestamp;

#[derive(Clone, Debug, PartialEq)]
pub struct Exit {
    pub code: i64,
    /// Empty if the code says all.
    pub reason: String,
    pub time: Option<Timestamp>,
}

impl Exit {
    /// From the field `terminated` of a container's state.
    pub(crate) fn of(end: &Node) -> Self {
        let code = status::exit_code(end);
        let reason = match (end.get("reason").text(), code) {
            ("OOMKilled", _) => "killed for lack of memory",
            ("ContainerStatusUnknown" | "Unknown", _) => "its node has lost track of it",
            ("StartError" | "ContainerCannotRun", _) => "could not start",
            (_, 134) => "aborted",
            (_, 137) => "killed",
            (_, 139) => "segmentation fault",
            (_, 143) => "told to stop",
            _ => "",
        };
        Exit { code, reason: reason.into(), time: end.get("finishedAt").text().parse().ok() }
    }

    /// Of the container in `pod`, or else in the last of the `earlier` pods that its node has evicted.
    pub(crate) fn last<'p>(container: &str, pod: &Object, earlier: impl Iterator<Item = &'p Object>) -> Option<Self> {
        let of_pod = |pod: &Object| {
            let mut exit = Exit::of(status::container(pod, container)?.last_end()?);
            if is_evicted(pod) {
                let said = pod.status().get("message").text();
                exit.reason =
                    format!("evicted: {}", said.split(". ").next().unwrap_or_default().trim_end_matches(['.', ' ']));
            }
            Some(exit)
        };
        of_pod(pod).or_else(|| {
            of_pod(earlier.filter(|pod| is_evicted(pod)).max_by_key(|pod| pod.metadata("creationTimestamp"))?)
        })
    }
}

fn is_evicted(pod: &Object) -> bool {
    pod.status().get("reason").text() == "Evicted"
}

#[cfg(test)]
mod tests {
    use davit_document::parse_single;

    use super::*;

    fn pod(status: &str, container: &str) -> Object {
        let status = format!("{{{status} containerStatuses: [{{name: app, {container}}}]}}");
        parse_single(&format!("{{apiVersion: v1, kind: Pod, spec: {{containers: [{{name: app}}]}}, status: {status}}}"))
            .unwrap()
            .into()
    }

    #[test]
    fn a_restarted_or_replaced_container_has_the_end_of_the_one_before() {
        let killed = "{terminated: {exitCode: 137, reason: OOMKilled, finishedAt: '2026-01-02T03:04:05Z'}}";
        let (new, restarted) =
            (pod("", "state: {running: {}}"), pod("", &format!("state: {{running: {{}}}}, lastState: {killed}")));
        let evicted = pod(
            "reason: Evicted, message: 'The node was low on resource: memory. Threshold quantity: 100Mi. ',",
            "state: {terminated: {exitCode: 137, reason: Error}}",
        );
        let time = "2026-01-02T03:04:05Z".parse().ok();
        assert_eq!(
            Exit::last("app", &restarted, [&evicted].into_iter()),
            Some(Exit { code: 137, reason: "killed for lack of memory".into(), time })
        );
        assert_eq!(Exit::last("app", &new, [&restarted].into_iter()), None);
        let exit = Exit::last("app", &new, [&evicted].into_iter()).unwrap();
        assert_eq!(exit.reason, "evicted: The node was low on resource: memory");
    }
}
