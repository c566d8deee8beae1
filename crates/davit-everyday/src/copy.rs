//! `cp`, with Docker's rules for what lands where.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use davit_archive::{Entry, Error, FolderWriter, Kind, Sink, TarWriter, read_folder, read_one, read_tar};
use davit_document::{Code, Diagnostic};

use crate::Running;
use crate::shell::Shell;
use davit_deploy::Stop;
use davit_volume::Content;

pub struct CopyOptions {
    pub service: String,
    /// In the container, from its root.
    pub path: String,
    /// None for a tar stream on standard input or output.
    pub local: Option<PathBuf>,
    pub index: Option<usize>,
    pub keeps_owners: bool,
    /// Whether a source that is a symbolic link is followed.
    pub follows_link: bool,
}

/// A path in a container, as its folder and its name. The name is empty for the root.
fn split(path: &str) -> (String, &str) {
    let path = path.trim_end_matches("/.").trim_matches('/');
    let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
    (format!("/{folder}"), if name == "." { "" } else { name })
}

/// `folder/.` stands for what is in the folder.
fn means_content(path: &str) -> bool {
    matches!(path.rsplit(std::path::is_separator).next(), Some("." | ".."))
}

/// Lets the top be called `name`, or leaves the top out if that is empty.
pub(crate) fn renamed<'s>(name: &'s [u8], sink: &'s mut Sink) -> Box<Sink<'s>> {
    let inside =
        move |path: Vec<u8>| [name, if name.is_empty() || path.is_empty() { b"" } else { b"/" }, &path].concat();
    Box::new(move |entry, content| {
        let kind = match entry.kind {
            Kind::HardLink { target } => Kind::HardLink { target: inside(target) },
            kind => kind,
        };
        match inside(entry.path) {
            path if path.is_empty() => Ok(()),
            path => sink(Entry { path, kind, ..entry }, content),
        }
    })
}

fn refusal(message: String) -> Stop {
    Diagnostic::error(Code::CannotCopy, message).into()
}

impl Running<'_> {
    /// Into each replica, unless one is chosen.
    pub fn copy_in(&self, options: &CopyOptions) -> Result<(), Stop> {
        self.block_on(async {
            let (container, pods) = self.running_pods(&options.service, options.index).await?;
            if options.local.is_none() && pods.len() > 1 {
                return Err(refusal("standard input can go to only one replica; choose it with `--index`".into()));
            }
            for pod in &pods {
                let mut shell = Shell::new(self, pod, &container);
                let (folder, content) = source(&mut shell, options).await?;
                let keeps_owners = options.keeps_owners;
                let owned = Content::new(content.is_repeatable, move |sink| {
                    (content.read)(&mut |entry, data| {
                        sink(Entry { owner: if keeps_owners { entry.owner } else { (0, 0) }, ..entry }, data)
                    })
                });
                shell.put(&folder, &owned, &[]).await?;
            }
            Ok(())
        })
    }

    /// Out of the first replica, unless one is chosen.
    pub fn copy_out(&self, options: &CopyOptions) -> Result<(), Stop> {
        self.block_on(async {
            let (container, pods) = self.running_pods(&options.service, options.index).await?;
            let (mut shell, path) =
                (Shell::new(self, &pods[0], &container), format!("/{}", options.path.trim_start_matches('/')));
            let ((folder, name), found) = (split(&path), shell.look(&path).await?);
            if !found.exists {
                return Err(refusal(format!("service `{}` has no file or folder `{path}`", options.service)));
            }
            let (is_folder, file) = (found.is_folder && (!found.is_link || options.follows_link), format!("./{name}"));
            let (folder, arguments) = match is_folder {
                true => (path.as_str(), vec!["."]),
                false => (
                    folder.as_str(),
                    Vec::from_iter(options.follows_link.then_some("-h").into_iter().chain([file.as_str()])),
                ),
            };
            let (top, new_name) = destination(options, if means_content(&path) { "" } else { name }, is_folder)?;
            let (keeps_owners, file_name) = (options.keeps_owners, name.as_bytes().to_vec());
            let read = move |input: &mut dyn io::Read, sink: &mut Sink| {
                let mut sink = renamed(&new_name, sink);
                read_tar(input, &mut |entry, content| match is_folder {
                    true => sink(entry, content),
                    // The container must not be able to slip in further files.
                    false if entry.path == file_name => sink(Entry { path: Vec::new(), ..entry }, content),
                    false => Err(Error::Escapes(String::from_utf8_lossy(&entry.path).escape_debug().collect())),
                })
            };
            let is_repeatable = top.is_some();
            let consume = move |input: &mut dyn io::Read| match &top {
                Some(top) => {
                    let mut writer = FolderWriter::new(top, keeps_owners);
                    read(input, &mut |entry, content| writer.add(entry, content))?;
                    writer.finish().map(drop)
                }
                None => {
                    let mut tar = TarWriter(io::BufWriter::new(io::stdout().lock()));
                    read(input, &mut |entry, content| tar.add(&entry, content))?;
                    Ok(tar.finish()?.flush()?)
                }
            };
            shell.get(folder, &arguments, is_repeatable, consume).await
        })
    }
}

/// The folder of this machine into which a copy goes, and its name there. Without a name, a folder's content goes there.
fn destination(options: &CopyOptions, name: &str, is_folder: bool) -> Result<(Option<PathBuf>, Vec<u8>), Stop> {
    let Some(local) = &options.local else { return Ok((None, name.into())) };
    let parent = local.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let needs_folder = !is_folder && local.to_string_lossy().ends_with(std::path::is_separator);
    match local.file_name() {
        _ if local.is_dir() => Ok((Some(local.clone()), name.into())),
        _ if is_folder && local.exists() => {
            Err(refusal(format!("a folder cannot take the place of the file `{}`", local.display())))
        }
        Some(name) if parent.is_dir() && !needs_folder => Ok((Some(parent.into()), name.as_encoded_bytes().into())),
        _ => Err(refusal(format!(
            "there is no folder `{}` on this machine",
            if needs_folder { local } else { parent }.display()
        ))),
    }
}

/// The folder of the container into which a copy goes, and its files.
async fn source(shell: &mut Shell<'_>, options: &CopyOptions) -> Result<(String, Content), Stop> {
    let path = format!("/{}", options.path.trim_start_matches('/'));
    let no_folder = |folder: &str| refusal(format!("service `{}` has no folder `{folder}`", options.service));
    let found = shell.look(&path).await?;
    let Some(local) = options.local.clone() else {
        let stream = Content::new(false, |sink| read_tar(io::stdin().lock(), &mut renamed(b"", sink)));
        return if found.is_folder { Ok((path, stream)) } else { Err(no_folder(&path)) };
    };
    let follows_link = options.follows_link;
    let metadata = if follows_link { local.metadata() } else { local.symlink_metadata() };
    let is_folder = metadata.map_err(|error| refusal(format!("cannot read `{}`: {error}", local.display())))?.is_dir();
    let (folder, name) = match split(&path) {
        _ if found.is_folder => {
            let own_name = local.file_name().filter(|_| !means_content(&local.to_string_lossy()));
            (path.clone(), own_name.unwrap_or_default().as_encoded_bytes().to_vec())
        }
        _ if found.exists && is_folder => {
            return Err(refusal(format!("a folder cannot take the place of the file `{path}`")));
        }
        _ if !is_folder && path.ends_with('/') => return Err(no_folder(&path)),
        (folder, _) if !shell.look(&folder).await?.is_folder => return Err(no_folder(&folder)),
        (folder, name) => (folder, name.into()),
    };
    let content = Content::new(true, move |sink| match is_folder {
        true => read_folder(&local, &|_| false, &mut renamed(&name, sink)),
        false => read_one(&local, &name, follows_link, sink),
    });
    Ok((folder, content))
}
