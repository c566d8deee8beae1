//! Brings folders of this machine into the pod of `run`, and what its program has written back.
//!
//! Two containers mount them: one before the program starts, and one that outlasts it. Both have the service's image and user,
//! so the files have the owner and the permissions that the program has.
//!
//! Kubernetes reads no file of a container that has ended, and the role `edit` may add no container later.

use std::collections::HashMap;
use std::io::Read;
use std::path::Path;

use davit_archive::{Entry, FolderWriter, Kind, read_tar};
use davit_deploy::Stop;
use davit_document::limits::LARGE_FOLDER_BYTES;
use davit_document::{Code, Diagnostic, Map, Node, Text, shell_word, text};
use davit_object::Object;
use davit_object::helper::Load;
use davit_object::marks::FILES_CONTAINER;
use davit_plan::state::Member;
use davit_volume::Content;

use super::attached::STARTING;
use super::changes::{Changes, Sums, local_sum, read_sums};
use super::mounts::{Folder, Start};
use super::pod::{BUSYBOX, escaped};
use crate::Running;
use crate::copy::renamed;
use crate::shell::Shell;

const SCRIPT: &str = include_str!("folders.sh");
/// They become the arguments of one program.
const PATHS_AT_ONCE: usize = 1000;
const FILL_CONTAINER: &str = "davit-files-in";
/// It runs until the file of this name is there.
const WAIT: &str = r#"trap 'exit 1' TERM; until [ -e "/davit-run/$1" ]; do /davit-run/busybox sleep 0.2; done"#;

/// What each folder held when the program started. None for one whose changes stay in the cluster.
pub(super) struct Filled(Vec<Option<Sums>>);

fn place(position: usize) -> Text {
    text!("/davit-files/{position}")
}

/// The init container that takes the files, and the one that gives them back. `tools` is the mount with busybox.
pub(super) fn containers(folders: &[Folder], program: &Node, tools: &Node) -> [Node; 2] {
    let mount = |(position, Folder { volume: (name, folder), .. }): (usize, &Folder)| {
        Node::from(Map::of("name", name).with("mountPath", place(position)).with_any("subPath", *folder))
    };
    let mounts = Node::list(folders.iter().enumerate().map(mount).chain([tools.clone()]));
    [(FILL_CONTAINER, "filled"), (FILES_CONTAINER, "fetched")].map(|(name, mark)| {
        let own = ["image", "imagePullPolicy", "securityContext"].map(|key| (key, program.get(key).clone()));
        let command = [BUSYBOX, "sh", "-c", WAIT, "sh", mark].map(|word| escaped(&word.into()));
        let fields = own.into_iter().fold(Map::of("name", name), |fields, (key, value)| fields.with(key, value));
        let fields = fields.with("command", command.to_vec()).with("volumeMounts", mounts.clone());
        fields.with("resources", Load::Copying.resources()).into()
    })
}

impl Folder {
    fn has(&self, path: &str) -> bool {
        // Python writes these at each start, and this machine has its own.
        let is_cache = matches!(self.start, Start::Image(_)) && path.split('/').any(|part| part == "__pycache__");
        !is_cache && !self.left_out.iter().any(|point| Path::new(path).starts_with(point))
    }

    /// Also says whether all could be read.
    async fn sums(&self, shell: &Shell<'_>, place: &str) -> Result<(Sums, bool), Stop> {
        let printed = shell.output(SCRIPT, &["sums", place], Vec::new()).await?;
        let mut sums = read_sums(&printed);
        sums.retain(|path, _| self.has(path));
        Ok((sums, printed.ends_with("\nwhole\n")))
    }

    /// As the user would type it.
    fn name(&self) -> String {
        let inside = std::env::current_dir().ok().and_then(|here| Some(self.local.strip_prefix(here).ok()?.to_owned()));
        inside.map_or(self.local.display().to_string(), |path| format!("./{}", path.display()))
    }
}

impl Running<'_> {
    async fn shell_in(&self, member: &Member<'_>, pod: &Object, container: &str) -> Result<Shell<'_>, Stop> {
        let pod = self.await_container((member, container), pod, STARTING, |own| own.is_running()).await?;
        Ok(Shell::new(self, &pod, container).with_busybox(BUSYBOX))
    }

    pub(super) async fn fill(&self, member: &Member<'_>, pod: &Object, folders: &[Folder]) -> Result<Filled, Stop> {
        let (mut shell, mut before) = (self.shell_in(member, pod, FILL_CONTAINER).await?, Vec::new());
        for (folder, place) in folders.iter().zip((0..).map(place)) {
            let mut comes_back = folder.is_writable;
            match &folder.start {
                Start::Upload(content) => {
                    let read = content.read.clone();
                    let inside = Content::new(true, move |sink| read(&mut renamed(b"", sink)));
                    shell.put(&place, &inside, &[]).await?;
                }
                Start::Image(target) => {
                    let hidden = folder.left_out.iter().map(Text::as_str);
                    let arguments = Vec::from_iter(["take", &place, target].into_iter().chain(hidden));
                    shell.output(SCRIPT, &arguments, Vec::new()).await?;
                }
                Start::Claim { has_other_writer: true } => comes_back = false,
                Start::Claim { .. } => {
                    let size = shell.output(SCRIPT, &["kibibytes", &place], Vec::new()).await?;
                    comes_back = size.trim().parse().is_ok_and(|size: u64| size << 10 <= LARGE_FOLDER_BYTES);
                }
            }
            before.push(if comes_back { Some(folder.sums(&shell, &place).await?.0) } else { None });
        }
        // The container may end before the script has.
        let marked = shell.output(SCRIPT, &["mark", "/", "filled"], Vec::new()).await;
        let ended = self.await_container((member, FILL_CONTAINER), pod, STARTING, |own| !own.is_running());
        let ended = tokio::time::timeout(super::attached::REPORTING, ended);
        if let Err(stop) = marked {
            ended.await.map_err(|_| stop)??;
        }
        Ok(Filled(before))
    }

    /// Unless the program `has_ended`, it may be in the middle of a file. This also ends the container that has kept the files.
    pub(super) async fn fetch(
        &self,
        member: &Member<'_>,
        pod: &Object,
        folders: &[Folder],
        Filled(before): &Filled,
        has_ended: bool,
    ) -> Result<(), Stop> {
        let mut shell = self.shell_in(member, pod, FILES_CONTAINER).await?;
        for (position, (folder, before)) in
            folders.iter().zip(before).enumerate().filter(|(_, (own, _))| own.is_writable)
        {
            let (place, local) = (place(position), |path: &str| local_sum(&folder.local, path));
            let Some(before) = before else {
                let newer = shell.output(SCRIPT, &["newer", &place], Vec::new()).await?;
                self.note_left(folder, newer.lines().map(|line| line.trim_start_matches("./")));
                continue;
            };
            let (after, is_whole) = folder.sums(&shell, &place).await?;
            let mut changes = Changes::between(before, &after, local);
            if !is_whole {
                let message =
                    format!("the service's user cannot read all of `{}`, so only the rest comes back", folder.name());
                self.scope().console.message(Diagnostic::warning(Code::FilesKept, message));
            }
            if !is_whole || !has_ended {
                changes = changes.only_adding(local);
            }
            if matches!(folder.start, Start::Claim { .. }) && !changes.fit(before, local) {
                self.note_left(folder, changes.paths().map(String::as_str));
            } else {
                self.bring_back(&mut shell, (folder, &place), changes, pod.name()).await?;
            }
        }
        // The container may end before the script has.
        drop(shell.output(SCRIPT, &["mark", "/", "fetched"], Vec::new()).await);
        Ok(())
    }

    fn note_left<'p>(&self, folder: &Folder, paths: impl Iterator<Item = &'p str>) {
        let paths =
            Vec::from_iter(paths.filter(|path| folder.has(path)).take(10).map(|path| path.escape_debug().to_string()));
        if !paths.is_empty() {
            let name = folder.name();
            let message = format!(
                "these files of `{name}` have changed, and stay in its volume, which holds the cluster's own data"
            );
            let help =
                format!("fetch them with `davit cp`, or with `davit volumes export {} FOLDER`", shell_word(&name));
            self.scope().console.message(Diagnostic::note(Code::FilesKept, message).output(paths).help(help));
        }
    }

    async fn bring_back(
        &self,
        shell: &mut Shell<'_>,
        (folder, place): (&Folder, &str),
        Changes { folders, files, conflicts, removed }: Changes,
        pod: &str,
    ) -> Result<(), Stop> {
        let beside = |path: &String| format!("{path}.{pod}");
        let mut names = HashMap::<Vec<u8>, Vec<u8>>::new();
        names.extend(folders.iter().chain(&files).map(|path| (path.as_bytes().into(), path.as_bytes().into())));
        names.extend(conflicts.iter().map(|path| (path.as_bytes().into(), beside(path).into())));
        let (in_the_way, removed): (Vec<_>, Vec<_>) = removed.iter().partition(|path| folders.contains(path));
        // A folder that still holds files of this machine stays.
        let remove = |path: &&String| {
            let path = folder.local.join(path);
            drop(std::fs::remove_file(&path).or_else(|_| std::fs::remove_dir(&path)));
        };
        in_the_way.iter().for_each(remove);
        let top = folder.local.clone();
        let consume = move |input: &mut dyn Read| {
            let mut writer = FolderWriter::new(&top, false);
            read_tar(input, &mut |entry, content| {
                let kind = match entry.kind {
                    Kind::HardLink { target } => {
                        Kind::HardLink { target: names.get(&target).cloned().unwrap_or(target) }
                    }
                    kind => kind,
                };
                // The pod must not be able to slip in further files.
                names
                    .get(&entry.path)
                    .cloned()
                    .map_or(Ok(()), |path| writer.add(Entry { path, kind, ..entry }, content))
            })?;
            writer.finish().map(drop)
        };
        for paths in Vec::from_iter(folders.iter().chain(&files).chain(&conflicts)).chunks(PATHS_AT_ONCE) {
            let list = String::from_iter(paths.iter().map(|path| format!("./{path}\n")));
            shell.output(SCRIPT, &["list", "/"], list.into()).await?;
            shell.get(place, &["--list", "/davit-run/list"], true, consume.clone()).await?;
        }
        // Only now, since the program may have moved them.
        removed.iter().for_each(remove);
        if !conflicts.is_empty() {
            let message = format!(
                "davit has kept your version of these files of `{}`, and put the program's beside them",
                folder.name()
            );
            let warning = Diagnostic::warning(Code::FolderConflict, message);
            self.scope()
                .console
                .message(warning.output(conflicts.iter().map(|path| beside(path).escape_debug().to_string())));
        }
        Ok(())
    }
}
