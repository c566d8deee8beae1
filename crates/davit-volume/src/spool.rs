//! What a script has printed, kept on this machine in a file that has no name.

use std::fs::File;
use std::io::{self, Seek, Write};
use std::sync::Arc;

use davit_archive::read_tar;
use davit_cluster::{Collection, Interactive, Output};

use crate::pipe::{as_input, produced};
use crate::{Content, Error, Script};

#[derive(Clone)]
pub struct Spool {
    file: Arc<File>,
    pub bytes: u64,
}

impl Spool {
    /// It fails unless the script succeeds. `progress` gets the number of bytes of each piece.
    pub async fn fill(
        pods: &Collection<'_, Interactive>,
        script: Script<'_>,
        progress: impl Fn(usize),
    ) -> Result<Self, Error> {
        let unwritable = |cause: io::Error| Error::Unwritable { path: std::env::temp_dir(), cause: cause.to_string() };
        let (mut file, mut said, mut bytes) = (tempfile::tempfile().map_err(unwritable)?, Vec::new(), 0);
        let take = async |output| match output {
            Output::Standard(printed) => {
                bytes += printed.len() as u64;
                progress(printed.len());
                file.write_all(&printed)
            }
            Output::Error(printed) => said.write_all(&printed),
        };
        match script.run_held(pods, None, take).await {
            Ok(Some(0)) if bytes > 0 => Ok(Spool { file: Arc::new(file), bytes }),
            Ok(Some(0)) => Err(Error::Script("It has printed nothing.".into())),
            Ok(_) => Err(Error::Script(String::from_utf8_lossy(&said).into_owned())),
            Err(davit_cluster::Error::Output(cause)) => Err(unwritable(cause)),
            Err(error) => Err(error.into()),
        }
    }

    fn open(&self) -> io::Result<&File> {
        (&*self.file).rewind().map(|()| &*self.file)
    }

    pub fn text(&self) -> io::Result<String> {
        io::read_to_string(self.open()?)
    }

    /// Of one that is a tar archive.
    pub fn content(&self) -> Content {
        let spool = self.clone();
        Content::new(true, move |sink| read_tar(spool.open()?, sink))
    }

    /// Gives it to a script as its input. Once all is sent, the script's container may end at any time.
    pub async fn feed(&self, pods: &Collection<'_, Interactive>, script: Script<'_>) -> Result<(), Error> {
        let spool = self.clone();
        let (mut chunks, _) = produced(move |output| Ok(io::copy(&mut spool.open()?, output)?));
        let outcome = script.run(pods, Some(as_input(&mut chunks)), async |_| Ok(())).await;
        match outcome {
            Err(error) if !(chunks.is_closed() && chunks.is_empty()) || error.has_status(403) => Err(error.into()),
            _ => Ok(()),
        }
    }
}
