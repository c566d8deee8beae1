//! Saves what a container has written to a folder of its own, with the tools of its image.

use std::io::{self, Seek, Write};

use davit_archive::read_tar;
use davit_cluster::{Collection, Interactive, Output};
use md5::{Digest, Md5};

use crate::pipe::Summed;
use crate::{Content, Script};

const FIND_FILES: &str = r#"[ ! -d "$1" ] || find "$1" -xdev ! -type d"#;
/// The runtime writes `/etc/hostname` when a pod starts, so a newer file is not the image's.
const FIND_WRITES: &str = r#"[ ! -d "$1" ] || find "$1" -xdev ! -type d -newer /etc/hostname"#;
const ARCHIVE: &str = r#"tar -c --numeric-owner -f - -C "$1" ."#;
const ATTEMPTS: usize = 4;

/// None if the container has written nothing there. The error says why it cannot be saved.
pub async fn save_folder(
    pods: &Collection<'_, Interactive>,
    (pod, container): (&str, &str),
    path: &str,
    started_empty: bool,
) -> Result<Option<Content>, String> {
    let run = async |text: &str, output: &mut dyn Write| {
        let take =
            async |printed| if let Output::Standard(bytes) = printed { output.write_all(&bytes) } else { Ok(()) };
        match (Script { pod, container, start: &[], text, arguments: &[path] }).run_held(pods, None, take).await {
            Ok(Some(0)) => Ok(()),
            Ok(_) => Err(
                "that takes `sh`, `find` and `tar` in its image, and files that its user may read and that stand still"
                    .into(),
            ),
            Err(error) => Err(error.to_string()),
        }
    };
    let (mut writes, mut earlier) = (Summed(io::sink(), Md5::new()), Md5::new().finalize());
    run(if started_empty { FIND_FILES } else { FIND_WRITES }, &mut writes).await?;
    if writes.1.finalize() == earlier {
        return Ok(None);
    }
    // Two archives that are alike show that the folder has stood still.
    for _ in 0..ATTEMPTS {
        let mut archive = Summed(tempfile::tempfile().map_err(|error| error.to_string())?, Md5::new());
        run(ARCHIVE, &mut archive).await?;
        let (file, sum) = (archive.0, archive.1.finalize());
        if std::mem::replace(&mut earlier, sum) == sum {
            let read = move |sink: &mut davit_archive::Sink| {
                (&file).rewind().map_err(Into::into).and_then(|()| read_tar(&file, sink))
            };
            return Ok(Some(Content::new(true, read)));
        }
    }
    Err("the container keeps writing to it".into())
}
