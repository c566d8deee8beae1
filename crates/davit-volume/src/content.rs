//! The files that go into a volume.

use std::path::PathBuf;
use std::sync::Arc;

use davit_archive::{Entry, Error, Sink, Survey, read_folder, read_one};
use davit_document::limits::LARGE_FOLDER_BYTES;
use davit_object::release::{Bind, Volume};

use crate::pipe::on_thread;

type Reader = dyn Fn(&mut Sink) -> Result<(), Error> + Send + Sync;

#[derive(Clone)]
pub struct Content {
    pub read: Arc<Reader>,
    /// False for a stream, whose size is not known beforehand.
    pub is_repeatable: bool,
    /// The folder of this machine that it is, if it is one.
    pub folder: Option<PathBuf>,
}

impl Content {
    pub fn new(is_repeatable: bool, read: impl Fn(&mut Sink) -> Result<(), Error> + Send + Sync + 'static) -> Self {
        Content { read: Arc::new(read), is_repeatable, folder: None }
    }

    pub fn of_folder(path: PathBuf) -> Self {
        let folder = Some(path.clone());
        Content { folder, ..Content::new(true, move |sink| read_folder(&path, &|_| false, sink)) }
    }

    /// What `up` copies. In the project, the files of whoever has checked it out go to the user who writes to the volume.
    pub fn of_bind(volume: &Volume, bind: &Bind) -> Self {
        let (bind, writer) = (bind.clone(), volume.owner.filter(|_| bind.is_in_project));
        Content::new(true, move |sink| {
            let mut checkout_owner = None;
            let mut sink = |mut entry: Entry, content: &mut dyn std::io::Read| {
                if let Some((user, group)) =
                    writer.filter(|_| *checkout_owner.get_or_insert(entry.owner.0) == entry.owner.0)
                {
                    entry.owner = (user.unsigned_abs(), group.unsigned_abs());
                }
                sink(entry, content)
            };
            match bind.path.file_name().filter(|_| bind.is_file) {
                Some(name) => read_one(&bind.path, name.as_encoded_bytes(), true, &mut sink),
                None => read_folder(
                    &bind.path,
                    &|entry| is_nested(&bind, entry) || (bind.is_project && entry.is_in(".git")),
                    &mut sink,
                ),
            }
        })
    }

    /// Without what lies in the volumes inside this one.
    pub fn for_volume(self, volume: &Volume) -> Self {
        let (Some(bind), whole) = (volume.bind().cloned(), Arc::clone(&self.read)) else { return self };
        let read = move |sink: &mut Sink| {
            whole(&mut |entry, content| if is_nested(&bind, &entry) { Ok(()) } else { sink(entry, content) })
        };
        Content { read: Arc::new(read), ..self }
    }

    pub async fn survey(&self, reads_content: bool) -> Result<Survey, Error> {
        let read = Arc::clone(&self.read);
        on_thread(move || davit_archive::survey(|sink| read(sink), reads_content)).await
    }

    /// By its content, unless it is large.
    pub async fn fingerprint(&self) -> Result<Survey, Error> {
        match self.survey(false).await? {
            survey if survey.bytes > LARGE_FOLDER_BYTES => Ok(survey),
            _ => self.survey(true).await,
        }
    }
}

fn is_nested(bind: &Bind, entry: &Entry) -> bool {
    bind.nested.iter().any(|folder| entry.is_in(folder) && entry.path != folder.as_bytes())
}
