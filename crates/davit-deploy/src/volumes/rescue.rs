//! Without `--auto`, an anonymous volume and a bound folder keep their data in the pod. When they get a claim, that is copied into it.

use std::fs::File;
use std::io::{self, Seek, Write};

use davit_archive::read_tar;
use davit_cluster::Output;
use davit_document::{Code, Diagnostic, Node, Text};
use davit_object::kinds::POD;
use davit_object::marks::CLAIM_ROOT;
use davit_object::release::{Origin, Volume};
use davit_object::{Object, Role};
use md5::{Digest, Md5};

use super::Content;
use super::helper::Helper;
use super::place::{Place, volume_name};
use super::record::Record;
use super::staging::stage;
use crate::application::Scope;
use crate::deployed::{Deployed, selects};
use crate::health::containers;
use crate::live::Live;
use crate::pipe::Summed;
use crate::plan::Plan;
use crate::script::Script;
use crate::{Stop, UpOptions};

/// What the record of such a claim has as its source.
const SOURCE: &str = "pod";
/// The runtime writes `/etc/hostname` when a pod starts, so a newer file is not the image's.
const FIND_WRITES: &str = r#"[ ! -d "$1" ] || find "$1" -xdev ! -type d -newer /etc/hostname"#;
const ARCHIVE: &str = r#"tar -c --numeric-owner -f - -C "$1" ."#;
const ATTEMPTS: usize = 4;

/// A folder of a container that runs.
struct Holder<'a> {
    pod: &'a Object,
    container: &'a str,
    path: &'a str,
}

/// Returns the claims that have got such data.
pub(crate) async fn rescue(
    scope: &Scope<'_>,
    live: &Live,
    plan: &Plan<'_>,
    options: &UpOptions,
) -> Result<Vec<Text>, Stop> {
    let (release, mut rescued) = (plan.request.release, Vec::new());
    let was_in_pod = |volume: &&Volume| match &volume.origin {
        Origin::Named(_) => false,
        Origin::Anonymous { .. } => true,
        Origin::Bind(bind) => bind.is_uploaded && !bind.is_file,
    };
    for volume in release.volumes.iter().filter(was_in_pod) {
        for (replica, name) in volume.claims.iter().enumerate() {
            let claim = live.objects.values().find(|claim| claim.role == Role::Claim && claim.name() == name);
            let is_open = claim.is_none_or(|claim| Record::on(claim).is_some_and(|record| record.source == SOURCE));
            let mut found = Vec::new();
            for holder in holders(live, plan, name, replica).into_iter().filter(|_| is_open) {
                match holder.save(scope).await {
                    Ok(file) => found.extend(file),
                    Err(cause) => holder.give_up(scope, volume, &cause, options)?,
                }
                // Two copies cannot become one volume.
                if found.len() > 1 {
                    found.pop();
                    holder.give_up(
                        scope,
                        volume,
                        "another service has written to its own copy of that folder too",
                        options,
                    )?;
                }
            }
            let Some(file) = found.pop() else { continue };
            let (place, record) = (
                Place::planned(release, volume, name),
                Record { source: SOURCE.into(), is_written: true, ..Record::default() },
            );
            let content = Content::new(true, move |sink| {
                (&file).rewind().map_err(Into::into).and_then(|()| read_tar(&file, sink))
            });
            let size = content.survey(false).await?.bytes;
            scope.step(format!("Copying the data of {} out of its pod, into the PVC {name}", volume.name));
            place.create(scope, release, size, Some(&record)).await?;
            let helper =
                Helper::start(scope, &place, &Deployed::read(scope, release).await?, &options.helper_image).await?;
            stage(&helper, &content, Some(size)).await?;
            helper.ask("swap", &[]).await?;
            helper.finish().await?;
            let message = format!(
                "the data of `{}` is copied out of a pod that still runs; what that writes from now on is lost",
                volume.name
            );
            scope.console.message(Diagnostic::warning(Code::DataInPod, message).at(volume.span, ""));
            rescued.push(name.clone());
        }
    }
    Ok(rescued)
}

/// The containers that are to mount the claim where they have an emptyDir now, or no volume at all if they are being taken over.
fn holders<'a>(live: &'a Live, plan: &'a Plan, claim: &str, replica: usize) -> Vec<Holder<'a>> {
    let mut holders = Vec::new();
    for (wanted, volume) in
        plan.entries.values().filter_map(|entry| Some((&entry.object, volume_name(&entry.object, claim)?)))
    {
        let Some(running) = plan
            .sides
            .current
            .iter()
            .find(|found| found.role == Role::Workload && found.base_name() == wanted.base_name())
        else {
            continue;
        };
        let Some(pod) = live.all(POD).filter(|pod| selects(running, pod) && !pod.is_deleted()).nth(replica) else {
            continue;
        };
        for (fields, container) in wanted.containers().filter_map(|fields| {
            Some((fields, containers(pod).find(|found| found.name() == fields.get("name").text())?))
        }) {
            let is_written = |mount: &&Node| mount.get("name").text() == volume && !mount.get("readOnly").is_true();
            let paths =
                fields.get("volumeMounts").items().iter().filter(is_written).map(|mount| mount.get("mountPath").text());
            let was_in_pod = |path: &&str| match source_at(pod, container.name(), path) {
                Some(source) => !source.get("emptyDir").is_null(),
                None => plan.takeover.objects.contains_key(&running.id()),
            };
            let paths = paths.filter(|path| *path != CLAIM_ROOT && container.is_running()).filter(was_in_pod);
            holders.extend(paths.map(|path| Holder { pod, container: container.name(), path }));
        }
    }
    holders
}

/// The pod's volume that the container has at `path` or above it.
fn source_at<'p>(pod: &'p Object, container: &str, path: &str) -> Option<&'p Node> {
    let mounts =
        pod.containers().find(|fields| fields.get("name").text() == container)?.get("volumeMounts").items().iter();
    let above = mounts.filter(|mount| std::path::Path::new(path).starts_with(mount.get("mountPath").text()));
    let mount = above.max_by_key(|mount| mount.get("mountPath").text().len())?;
    pod.spec().get("volumes").items().iter().find(|volume| volume.get("name") == mount.get("name"))
}

impl Holder<'_> {
    /// An archive of the folder, if the container has written to it. Two that are alike show that it has stood still.
    async fn save(&self, scope: &Scope<'_>) -> Result<Option<File>, String> {
        let mut writes = Summed(io::sink(), Md5::new());
        self.run(scope, FIND_WRITES, &mut writes).await?;
        let mut earlier = Md5::new().finalize();
        if writes.1.finalize() == earlier {
            return Ok(None);
        }
        for _ in 0..ATTEMPTS {
            let mut archive = Summed(tempfile::tempfile().map_err(|error| error.to_string())?, Md5::new());
            self.run(scope, ARCHIVE, &mut archive).await?;
            let sum = archive.1.finalize();
            if std::mem::replace(&mut earlier, sum) == sum {
                return Ok(Some(archive.0));
            }
        }
        Err("the container keeps writing to it".into())
    }

    /// The script gets the folder as its argument.
    async fn run(&self, scope: &Scope<'_>, text: &str, output: &mut dyn Write) -> Result<(), String> {
        let script =
            Script { pod: self.pod.name(), container: self.container, start: &[], text, arguments: &[self.path] };
        let take =
            async |printed| if let Output::Standard(bytes) = printed { output.write_all(&bytes) } else { Ok(()) };
        match script.run_held(&scope.api.of(POD, scope.namespace()), None, take).await {
            Ok(Some(0)) => Ok(()),
            Ok(_) => Err(
                "that takes `sh`, `find` and `tar` in its image, and files that its user may read and that stand still"
                    .into(),
            ),
            Err(error) => Err(error.to_string()),
        }
    }

    fn give_up(&self, scope: &Scope<'_>, volume: &Volume, cause: &str, options: &UpOptions) -> Result<(), Stop> {
        let message = format!(
            "what `{}` has in `{}` is in its pod alone, and davit cannot copy it into the new volume: {cause}",
            self.container, self.path
        );
        if options.consent.to_unsafe_changes {
            scope.console.message(Diagnostic::note(Code::UnsafeChange, message).at(volume.span, ""));
            return Ok(());
        }
        let help =
            "save it with `davit exec` or `davit cp`, and pass `--accept-changes`, which lets it go with the pod";
        Err(Diagnostic::error(Code::UnsafeChange, message).at(volume.span, "").help(help).into())
    }
}
