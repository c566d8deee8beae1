//! The means of reading files, which a stage is handed if it needs them.

use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};
use std::sync::{Mutex, OnceLock, PoisonError};

use crate::{Code, Diagnostic, FileId, Report, Span, did_you_mean, limits};

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("it does not exist")]
    Missing,
    #[error("it is a folder")]
    Folder,
    #[error("it is a device, pipe or socket, not a file")]
    Special,
    #[error("it is larger than the limit of {} MiB", limits::FILE_BYTES >> 20)]
    TooLarge,
    #[error("the project reads more than the limit of {} files", limits::FILES)]
    TooMany,
    #[error("line {0} is not UTF-8 text; save the file as UTF-8")]
    Encoding(usize),
    #[error("{0}")]
    Io(io::Error),
}

impl From<io::Error> for ReadError {
    fn from(error: io::Error) -> Self {
        if error.kind() == io::ErrorKind::NotFound { ReadError::Missing } else { ReadError::Io(error) }
    }
}

pub struct Disk {
    working_dir: PathBuf,
    /// Kept, since a project may be loaded twice.
    standard_input: OnceLock<Vec<u8>>,
    /// Each path that has been read since the last [`Disk::name_outside`], with where it was named.
    read: Mutex<Vec<(PathBuf, Span)>>,
    confinement: Option<Confinement>,
}

/// What may be read of a project that nobody vouches for.
struct Confinement {
    folder: PathBuf,
    /// The files outside it that the command line names.
    given: Vec<PathBuf>,
}

impl Disk {
    pub fn new(working_dir: PathBuf) -> Self {
        Disk { working_dir, standard_input: OnceLock::new(), read: Mutex::default(), confinement: None }
    }

    /// From now on, nothing outside `folder` is read or looked at, but for the `given` files.
    pub fn confine(&mut self, folder: PathBuf, given: impl IntoIterator<Item = PathBuf>) {
        // One that lies in the folder may be a link that a stranger has put there.
        let given =
            given.into_iter().map(|path| self.absolute(&path)).filter(|path| !path.starts_with(&folder)).collect();
        self.confinement = Some(Confinement { folder, given });
    }

    /// `.git` counts as outside, since a CI job keeps its token there.
    pub fn is_barred(&self, path: &Path) -> bool {
        self.confinement.as_ref().is_some_and(|Confinement { folder, given }| {
            let in_git = || folder.join(".git").exists() && !self.leads_out_of(path, &folder.join(".git"));
            !given.iter().any(|file| file == path)
                && path != Path::new("/dev/null")
                && (self.leads_out_of(path, folder) || in_git())
        })
    }

    fn admit(&self, path: &Path) -> io::Result<()> {
        let cause = "it lies outside the project's folder or in `.git`, and `--untrusted` is on";
        if self.is_barred(path) { Err(io::Error::new(io::ErrorKind::PermissionDenied, cause)) } else { Ok(()) }
    }

    /// For a path that is read, by davit or by a program that it runs.
    pub fn note_read(&self, path: &Path, named_at: Span) {
        self.read.lock().unwrap_or_else(PoisonError::into_inner).push((path.into(), named_at));
    }

    /// Gives a note for each path outside the project's `folder` that has been read since the last call.
    pub fn name_outside(&self, folder: &Path, report: &mut Report) {
        let mut read = std::mem::take(&mut *self.read.lock().unwrap_or_else(PoisonError::into_inner));
        // Of several places, one that is known comes first.
        read.sort_by(|one, other| one.0.cmp(&other.0).then(other.1.cmp(&one.1)));
        read.dedup_by(|one, other| one.0 == other.0);
        for (path, named_at) in
            read.into_iter().filter(|(path, _)| path != Path::new("/dev/null") && self.leads_out_of(path, folder))
        {
            let real = path.canonicalize().ok().filter(|_| path.starts_with(folder));
            let link = real.map(|real| format!(" through a link to `{}`", real.display())).unwrap_or_default();
            let message = format!("`{}` is read from outside the project's folder{link}", self.name(&path));
            report.add(Diagnostic::note(Code::ReadOutside, message).at(named_at, ""));
        }
    }

    pub fn working_dir(&self) -> &Path {
        &self.working_dir
    }

    pub fn absolute(&self, path: &Path) -> PathBuf {
        clean_path(&self.working_dir.join(path))
    }

    /// The path as a message shows it.
    pub fn name(&self, path: &Path) -> String {
        match path.strip_prefix(&self.working_dir) {
            Ok(inside) if inside.as_os_str().is_empty() => ".".into(),
            Ok(inside) => inside.display().to_string(),
            Err(_) => path.display().to_string(),
        }
    }

    pub fn metadata(&self, path: &Path) -> io::Result<std::fs::Metadata> {
        self.admit(path)?;
        std::fs::metadata(path)
    }

    pub fn is_file(&self, path: &Path) -> bool {
        // A link that is barred gets its error when it is read.
        self.metadata(path).map_or(
            self.is_barred(path) && self.confinement.iter().any(|own| path.starts_with(&own.folder)),
            |metadata| !metadata.is_dir(),
        )
    }

    #[cfg_attr(not(unix), expect(unused_variables))]
    pub fn is_executable(&self, path: &Path) -> bool {
        cfg_select! {
            unix => self.metadata(path).is_ok_and(|metadata| std::os::unix::fs::MetadataExt::mode(&metadata) & 0o100 != 0),
            // As under Docker Desktop, since Windows has no such mark.
            _ => true,
        }
    }

    /// Whether `path`, or as much of it as exists, lies outside `folder` once links are followed.
    pub fn leads_out_of(&self, path: &Path, folder: &Path) -> bool {
        let real = |path: &Path| path.ancestors().find_map(|part| part.canonicalize().ok());
        !real(path).zip(real(folder)).is_some_and(|(path, folder)| path.starts_with(folder))
    }

    /// The paths in a folder, sorted.
    pub fn list(&self, folder: &Path) -> io::Result<Vec<PathBuf>> {
        self.admit(folder)?;
        let mut paths = std::fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
        paths.sort();
        Ok(paths)
    }

    pub fn read(&self, path: &Path) -> Result<Vec<u8>, ReadError> {
        // Look first: opening a pipe would block.
        let metadata = self.metadata(path)?;
        if metadata.is_dir() {
            Err(ReadError::Folder)
        } else if path == Path::new("/dev/null") {
            Ok(Vec::new())
        } else if !metadata.is_file() {
            Err(ReadError::Special)
        } else {
            read_bounded(std::fs::File::open(path)?, metadata.len())
        }
    }

    /// Reads a text file, or standard input for `-`, into the report's sources. `named_at` is where the user named it.
    pub fn open(&self, path: &Path, named_at: Span, report: &mut Report) -> Option<FileId> {
        let (name, bytes) = if path == Path::new("-") {
            ("<stdin>".to_owned(), self.read_standard_input())
        } else if report.sources.count() >= limits::FILES {
            (self.name(path), Err(ReadError::TooMany))
        } else {
            (self.name(path), self.read(path))
        };
        match bytes.and_then(|bytes| decode(&bytes)) {
            Ok(text) => {
                if path != Path::new("-") {
                    self.note_read(path, named_at);
                }
                Some(report.sources.add(name, text))
            }
            Err(error) => {
                report.add(self.unreadable(path, &error).at(named_at, ""));
                None
            }
        }
    }

    fn read_standard_input(&self) -> Result<Vec<u8>, ReadError> {
        if let Some(bytes) = self.standard_input.get() {
            return Ok(bytes.clone());
        }
        let bytes = read_bounded(io::stdin().lock(), 0)?;
        Ok(self.standard_input.get_or_init(|| bytes).clone())
    }

    pub fn unreadable(&self, path: &Path, error: &ReadError) -> Diagnostic {
        let hint = match error {
            ReadError::Missing => self.similar(path).or(Some("check the path, or create the file".into())),
            ReadError::Special => Some("save its content as a file; `-f -` reads a Compose file from a pipe".into()),
            ReadError::Folder => Some("name the files in it".into()),
            _ => None,
        };
        let code = if self.is_barred(path) { Code::Untrusted } else { Code::FileUnreadable };
        Diagnostic::error(code, format!("cannot read `{}`: {error}", self.name(path))).maybe_help(hint)
    }

    fn similar(&self, path: &Path) -> Option<String> {
        let neighbours = self.list(path.parent()?).ok()?;
        did_you_mean(path.file_name()?.to_str()?, neighbours.iter().filter_map(|path| path.file_name()?.to_str()))
    }
}

fn read_bounded(reader: impl Read, expected: u64) -> Result<Vec<u8>, ReadError> {
    let mut bytes = Vec::with_capacity((expected as usize).min(limits::FILE_BYTES) + 1);
    reader.take(limits::FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > limits::FILE_BYTES { Err(ReadError::TooLarge) } else { Ok(bytes) }
}

fn decode(bytes: &[u8]) -> Result<String, ReadError> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    if malformed {
        let line = text.lines().position(|line| line.contains(char::REPLACEMENT_CHARACTER)).unwrap_or(0);
        return Err(ReadError::Encoding(line + 1));
    }
    Ok(if text.contains('\r') { text.replace("\r\n", "\n") } else { text.into_owned() })
}

/// Resolves `.` and `..` without looking at the disk, as Compose does.
pub fn clean_path(path: &Path) -> PathBuf {
    let mut clean = PathBuf::new();
    for component in path.components() {
        match (component, clean.components().next_back()) {
            (Component::CurDir, _) | (Component::ParentDir, Some(Component::RootDir)) => {}
            (Component::ParentDir, Some(Component::Normal(_))) => drop(clean.pop()),
            _ => clean.push(component),
        }
    }
    clean
}
