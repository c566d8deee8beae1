//! Writes a volume's data to this machine.

use std::fs;
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use davit_archive::{FolderWriter, Sealed, read_tar};
use flate2::Compression;
use flate2::write::GzEncoder;
use md5::{Digest, Md5};
use tempfile::TempDir;

use crate::helper::check_sum;
use crate::link::{Direction, Gzip};
use crate::pipe::{Summed, consumed};
use crate::{Error, Helper};

/// Where a volume's data goes.
#[derive(Clone)]
pub enum Archive {
    StandardOutput,
    /// With gzip, if its name says so.
    File(PathBuf),
    /// It must be absent or empty.
    Folder(PathBuf),
}

/// An archive that is written in a folder beside its place, so that no half of it ever has its name.
pub struct Export {
    archive: Archive,
    scratch: Option<TempDir>,
}

fn unwritable(path: &Path, cause: impl ToString) -> Error {
    Error::Unwritable { path: path.into(), cause: cause.to_string() }
}

/// Leaves a shell behind that waits for the end of this process, so that not even `kill -9` leaves the data lying around.
#[cfg(unix)]
fn remove_at_exit(folder: &Path) -> io::Result<()> {
    use std::os::unix::process::CommandExt;
    use std::process::{Command, Stdio};
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", r#"read -r _; chmod -R u+rwx -- "$1"; rm -rf -- "$1""#, "sh"]).arg(std::path::absolute(folder)?);
    shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0);
    shell.spawn().map(std::mem::forget)
}

impl Export {
    /// It fails if nothing can be written there.
    pub fn begin(archive: Archive) -> Result<Self, Error> {
        let Some(path) = archive.path() else { return Ok(Export { archive, scratch: None }) };
        if fs::read_dir(path).is_ok_and(|mut entries| entries.next().is_some()) {
            return Err(unwritable(path, "the folder is not empty"));
        }
        let parent = path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let scratch =
            tempfile::Builder::new().prefix(".davit-").tempdir_in(parent).map_err(|error| unwritable(path, error))?;
        #[cfg(unix)]
        remove_at_exit(scratch.path()).map_err(|error| unwritable(path, error))?;
        Ok(Export { archive, scratch: Some(scratch) })
    }

    fn unfinished(&self) -> PathBuf {
        self.scratch.as_ref().map(|folder| folder.path().join("new")).unwrap_or_default()
    }

    /// `count` is told the size of each chunk. Returns whether the files have kept their owners.
    pub async fn read_from(
        &self,
        helper: &Helper<'_>,
        is_live: bool,
        is_compressed: bool,
        mut count: impl FnMut(usize),
    ) -> Result<bool, Error> {
        let (archive, path) = (self.archive.clone(), self.unfinished());
        let (sender, written) = consumed(move |input| {
            let mut input = Summed(input, Md5::new());
            archive.write(&mut input, &path).map(|has_owners| (input.1, has_owners))
        });
        let mut gzip = Gzip::new(Direction::Out, is_compressed);
        let arguments = [gzip.argument()];
        let take = async |bytes| {
            let bytes = gzip.pass(bytes)?;
            count(bytes.len());
            sender.send(bytes).await.map_err(|_| io::ErrorKind::BrokenPipe.into())
        };
        let (said, has_target_failed) = (
            helper.run(if is_live { "export-live" } else { "export" }, &arguments, None, take).await,
            sender.is_closed(),
        );
        drop(sender);
        let named = |error| match (error, self.archive.path()) {
            (davit_archive::Error::Stream(cause) | davit_archive::Error::File { cause, .. }, Some(path)) => {
                unwritable(path, cause)
            }
            (error, _) => error.into(),
        };
        let (said, (sum, has_owners)) = match (said, written.await.map_err(named)) {
            (_, Err(error)) if has_target_failed => return Err(error),
            (said, written) => (said?, written?),
        };
        check_sum(sum, &said).map(|()| has_owners)
    }

    /// Gives the archive its name.
    pub fn finish(&self) -> Result<(), Error> {
        let Some(path) = self.archive.path() else { return Ok(()) };
        fs::rename(self.unfinished(), path).map_err(|error| unwritable(path, error))
    }
}

impl Archive {
    fn path(&self) -> Option<&Path> {
        let (Archive::File(path) | Archive::Folder(path)) = self else { return None };
        Some(path)
    }

    /// Returns whether the files have kept their owners.
    fn write(&self, input: &mut dyn Read, path: &Path) -> Result<bool, davit_archive::Error> {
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
