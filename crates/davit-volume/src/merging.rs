//! Compares a bound folder with its volume file by file, and brings single files in.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::sync::Arc;

use davit_archive::{Entry, Kind};
use davit_object::names::hex;
use md5::{Digest, Md5};

use crate::pipe::{Summed, as_input, on_thread, produced};
use crate::{Content, Error, Helper};

/// The checksum of each file and link, by its path.
type Files = BTreeMap<Vec<u8>, String>;

impl Content {
    /// As the script's action `sums` has them.
    pub async fn files(&self) -> Result<Files, davit_archive::Error> {
        let read = Arc::clone(&self.read);
        on_thread(move || {
            let mut files = Files::new();
            read(&mut |Entry { path, kind, .. }, content| {
                let mut summed = Summed(io::sink(), Md5::new());
                match kind {
                    Kind::File { .. } => drop(io::copy(content, &mut summed)?),
                    Kind::Symlink { target } => summed.write_all(&[b"link ", &target[..], b"\n"].concat())?,
                    Kind::HardLink { target } => {
                        files.extend(files.get(&target).cloned().map(|sum| (path, sum)));
                        return Ok(());
                    }
                    Kind::Folder | Kind::Pipe => return Ok(()),
                }
                files.insert(path, hex(&summed.1.finalize()).into());
                Ok(())
            })?;
            Ok(files)
        })
        .await
    }
}

fn with_ends<'p>(records: impl IntoIterator<Item = &'p Vec<u8>>) -> Vec<u8> {
    records.into_iter().flat_map(|record| record.iter().copied().chain([0])).collect()
}

impl Helper<'_> {
    /// The files as they were last uploaded. None are known of a volume that has got its data in another way.
    pub async fn uploaded_files(&self) -> Result<Files, Error> {
        let mut stored = Vec::new();
        self.run("uploaded", &[], None, async |bytes| {
            stored.extend(bytes);
            Ok(())
        })
        .await?;
        let records = stored.split(|byte| *byte == 0).filter_map(|record| record.split_at_checked(32));
        Ok(records.map(|(sum, path)| (path.to_vec(), String::from_utf8_lossy(sum).into_owned())).collect())
    }

    pub async fn note_uploaded(&self, files: &Files) -> Result<(), Error> {
        let records = Vec::from_iter(files.iter().map(|(path, sum)| [sum.as_bytes(), path].concat()));
        self.send("note", with_ends(&records)).await.map(drop)
    }

    /// Those of the `paths` that the volume has. One that is neither a file nor a link gets a sum that fits no file.
    pub async fn files_at<'p>(&self, paths: impl IntoIterator<Item = &'p Vec<u8>> + Clone) -> Result<Files, Error> {
        let sums = self.send("sums", with_ends(paths.clone())).await?;
        if sums.lines().count() != paths.clone().into_iter().count() {
            return Err(Error::Script("the list of the volume's files is cut short".into()));
        }
        let found = paths.into_iter().zip(sums.lines()).filter(|(_, sum)| *sum != "none");
        Ok(found.map(|(path, sum)| (path.clone(), sum.trim_end_matches([' ', '-']).into())).collect())
    }

    /// Moves these of the staged files into the data, each in one step.
    pub async fn merge(&self, paths: &[Vec<u8>]) -> Result<(), Error> {
        self.send("merge", with_ends(paths)).await.map(drop)
    }

    async fn send(&self, action: &str, bytes: Vec<u8>) -> Result<String, Error> {
        let (mut chunks, _) = produced(move |output| Ok(output.write_all(&bytes)?));
        self.ask(action, &[], Some(as_input(&mut chunks))).await
    }
}
