//! `volumes export`.

use std::fs;
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use davit_archive::{Error, FolderWriter, Sealed, read_tar};
use davit_document::{Code, Diagnostic};
use davit_object::Release;
use flate2::Compression;
use flate2::write::GzEncoder;
use md5::{Digest, Md5};
use tempfile::TempDir;

use super::helper::Helper;
use super::pause::{Users, resume_in_order};
use super::place::{Choice, Place};
use super::staging::check_sum;
use crate::application::Scope;
use crate::deployed::Deployed;
use crate::pipe::{Meter, Summed, consumed};
use crate::{Event, Stop};

/// Where a volume's data goes.
#[derive(Clone)]
pub enum Archive {
    StandardOutput,
    /// With gzip, if its name says so.
    File(PathBuf),
    /// It must be absent or empty.
    Folder(PathBuf),
}

pub(crate) async fn export(
    scope: &Scope<'_>,
    release: &Release,
    choice: &Choice<'_>,
    archive: &Archive,
    image: &str,
) -> Result<(), Stop> {
    let deployed = Deployed::read_checked(scope, release).await?;
    let places = Place::chosen(scope, release, &deployed, choice)?;
    let [place] = &places[..] else {
        let message = format!("volume `{}` has a PVC for each of {} replicas", choice.name, places.len());
        return Err(Diagnostic::error(Code::NoSuchReplica, message).help("choose one with `--index`").into());
    };
    if deployed.claim(&place.claim).is_none() {
        return Err(Deployed::not_running(scope).into());
    }
    let (users, scratch) = (Users { claims: &[&place.claim], with_readers: false }, archive.scratch()?);
    users.check(&deployed)?;
    let helper = Helper::start(scope, place, &deployed, image).await?;
    let mut meter = Meter::new(scope, place.name(), Some(helper.number("used").await?));
    users.pause(scope, release).await?;

    let (target, unfinished) =
        (archive.clone(), scratch.as_ref().map(|folder| folder.path().join("new")).unwrap_or_default());
    let path = unfinished.clone();
    let (sender, written) = consumed(move |input| {
        let mut input = Summed(input, Md5::new());
        target.write(&mut input, &path).map(|has_owners| (input.1, has_owners))
    });
    let take = async |bytes: bytes::Bytes| {
        meter.add(bytes.len());
        sender.send(bytes).await.map_err(|_| io::ErrorKind::BrokenPipe.into())
    };
    let (said, has_target_failed) = (helper.run("export", &[], None, take).await, sender.is_closed());
    drop(sender);
    let (said, (sum, has_owners)) = match (said, written.await) {
        (_, Err(error)) if has_target_failed => return Err(error.into()),
        (said, written) => (said?, written?),
    };
    check_sum(&helper, sum, &said)?;
    users.check_paused(scope).await?;
    if let Archive::File(path) | Archive::Folder(path) = archive {
        fs::rename(&unfinished, path).map_err(|error| unwritable(path, &error.to_string()))?;
    }
    meter.show(true);
    if !has_owners {
        let warning = Diagnostic::warning(
            Code::OwnersNotKept,
            "only root can give files to other users, so these files are yours",
        );
        scope.console.message(warning.help("a tar file keeps the owners"));
    }
    helper.finish().await?;
    resume_in_order(scope, release).await?;
    scope.console.event(Event::Done { summary: format!("Exported volume {}", place.name()), revision: None });
    Ok(())
}

fn unwritable(path: &Path, cause: &str) -> Diagnostic {
    Diagnostic::error(Code::OutputUnwritable, format!("cannot write `{}`: {cause}", path.display()))
}

impl Archive {
    /// A folder beside it, in which it is written, so that no half of it ever has its name.
    fn scratch(&self) -> Result<Option<TempDir>, Stop> {
        let (Archive::File(path) | Archive::Folder(path)) = self else { return Ok(None) };
        if fs::read_dir(path).is_ok_and(|mut entries| entries.next().is_some()) {
            return Err(unwritable(path, "the folder is not empty").into());
        }
        let parent = path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
        Ok(Some(
            tempfile::Builder::new()
                .prefix(".davit-")
                .tempdir_in(parent)
                .map_err(|error| unwritable(path, &error.to_string()))?,
        ))
    }

    /// Returns whether the files have kept their owners.
    fn write(&self, input: &mut dyn Read, path: &Path) -> Result<bool, Error> {
        let mut seal = |output: &mut dyn Write| {
            let mut sealed = Sealed::new(BufWriter::with_capacity(1 << 18, output));
            io::copy(input, &mut sealed).and_then(|_| sealed.finish()?.flush())
        };
        match self {
            Archive::StandardOutput => seal(&mut io::stdout().lock())?,
            Archive::File(name) => {
                // Only its owner may read it.
                let mut file = tempfile::NamedTempFile::new_in(path.with_file_name(""))?
                    .persist(path)
                    .map_err(|error| error.error)?;
                if name.extension().is_some_and(|extension| extension == "gz" || extension == "tgz") {
                    let mut packed = GzEncoder::new(&mut file, Compression::fast());
                    seal(&mut packed).and_then(|()| packed.try_finish())?;
                } else {
                    seal(&mut file)?;
                }
                file.sync_all()?;
            }
            Archive::Folder(_) => {
                let mut writer = FolderWriter::new(path, true);
                fs::create_dir(path)?;
                read_tar(input, &mut |entry, content| writer.add(entry, content))?;
                return writer.finish();
            }
        }
        Ok(true)
    }
}
