//! The ephemeral container that provides its busybox to a service's container.

use davit_cluster::{Output, Process};
use davit_document::{Map, Text, text};
use davit_object::Object;
use davit_object::helper::{self, NOBODY};

use super::Shell;

/// Prints the first process of each container that it is given, with its user and group.
const FIND_PROCESSES: &str = r#"for name; do
  process=$(grep -l "/containers/$name/" /proc/[0-9]*/mountinfo 2>/dev/null | cut -d / -f 3 | sort -n | head -n 1)
  echo $process $(grep '^[UG]id:' /proc/$process/status | cut -f 2)
done"#;
/// An ephemeral container cannot be removed, so its program ends by itself.
const LIFETIME_SECONDS: &str = "43200";

pub(super) struct Busybox {
    /// Where programs are started.
    pub(super) container: Text,
    /// What comes before `sh`.
    pub(super) start: Vec<Text>,
    pub(super) path: Text,
}

impl Shell<'_> {
    /// With `as_root`, programs run in the ephemeral container, on the files of the service's. Else they run in the service's.
    pub(super) async fn provide_busybox(&self, as_root: bool) -> Result<Busybox, String> {
        let mut user = (!as_root).then(|| self.user());
        if user == Some(None) {
            // Not every node reports it, but any process may see it.
            user = Some(Some(self.processes(&self.ephemeral_container(Some((NOBODY, NOBODY))).await?).await?[1].1));
        }
        let name = self.ephemeral_container(user.flatten()).await?;
        let [(own, _), (target, _)] = self.processes(&name).await?;
        let path = text!("/proc/{own}/root/bin/busybox");
        Ok(match as_root {
            true => Busybox {
                container: name,
                start: vec!["chroot".into(), text!("/proc/{target}/root"), path.clone()],
                path,
            },
            false => Busybox { container: self.container.clone(), start: vec![path.clone()], path },
        })
    }

    /// The first process of the ephemeral container and that of the service's, each with its user and group.
    async fn processes(&self, name: &str) -> Result<[(i64, (i64, i64)); 2], String> {
        let (command, mut printed) = (["sh", "-c", FIND_PROCESSES, "sh", name, &self.container], Vec::new());
        let process =
            Process { pod: self.pod.name(), container: name, command: &command, has_terminal: false, input: None };
        let take = async |output| {
            printed.extend(if let Output::Standard(bytes) = output { bytes } else { bytes::Bytes::new() });
            Ok(())
        };
        self.running.pods().run(process, take).await.map_err(|error| error.to_string())?;
        match Vec::from_iter(String::from_utf8_lossy(&printed).split_whitespace().filter_map(|word| word.parse().ok()))
            [..]
        {
            [own, own_user, own_group, target, user, group] => {
                Ok([(own, (own_user, own_group)), (target, (user, group))])
            }
            _ => Err("the ephemeral container does not see the service's processes".into()),
        }
    }

    /// The name of an ephemeral container that runs beside the service's. One from an earlier command is used again.
    /// Without a `user`, it is root with the capabilities to enter any process's files.
    async fn ephemeral_container(&self, user: Option<(i64, i64)>) -> Result<Text, String> {
        let pods = self.running.pods();
        let pod = pods.get(self.pod.name()).await.map_err(|error| error.to_string())?.ok_or("the pod is gone")?;
        let runs = |pod: &Object, name: &str| {
            let mut statuses = pod.status().get("ephemeralContainerStatuses").items().iter();
            statuses.any(|status| status.get("name").text() == name && !status.dig(&["state", "running"]).is_null())
        };
        let (earlier, as_root) = (pod.spec().get("ephemeralContainers").items(), user.is_none());
        let start = user.map_or("davit-root-".into(), |(user, group)| text!("davit-{user}-{group}-"));
        let for_service = earlier.iter().filter(|fields| fields.get("targetContainerName").text() == self.container);
        if let Some(name) = for_service
            .map(|fields| fields.get("name").text())
            .find(|name| name.starts_with(start.as_str()) && runs(&pod, name))
        {
            return Ok(name.into());
        }
        let (user, group) = user.unwrap_or_default();
        let security = helper::unprivileged(Some(user), Some(group))
            .with("runAsNonRoot", user != 0)
            .with("capabilities", as_root.then(|| Map::of("add", vec!["SYS_CHROOT", "SYS_PTRACE"])));
        let name = text!("{start}{}", earlier.len());
        let container = helper::container(&name, &self.running.helper_image, vec!["sleep", LIFETIME_SECONDS])
            .with("targetContainerName", &self.container)
            .with("securityContext", security);
        let pod = pods.add_ephemeral_container(pod.name(), container).await.map_err(|error| error.to_string())?;
        self.running.scope().step(format!("Starting the ephemeral container {name} in {}, to copy files", pod.id()));
        match self.running.application.await_pod(&pod, std::time::Duration::from_secs(60), |pod| runs(pod, &name)).await
        {
            Ok(None) => Ok(name),
            Ok(Some(said)) => Err(said),
            _ => Err(format!("the ephemeral container `{name}` does not start; can the node pull the helper image?")),
        }
    }
}
