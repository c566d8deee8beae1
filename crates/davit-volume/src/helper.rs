//! Works on a claim's data through the pod that mounts it, so that the service's own image needs no tools.

use davit_cluster::{Collection, Input, Interactive, Output};
use davit_document::Text;
use davit_object::helper::{DATABASES, FILES};
use davit_object::marks::STAGED_FOLDER;
use futures::stream::LocalBoxStream;
use md5::Md5;

use crate::Error;
use crate::pipe::has_sum;
use crate::script::Script;

const SCRIPT: &str = include_str!("helper.sh");
/// Of what the script says on standard error.
const SAID_BYTES: usize = 8 << 10;

pub struct Helper<'a> {
    pub pods: Collection<'a, Interactive>,
    pub pod: Text,
    pub container: &'a str,
    /// The one in the claim that holds the data. Empty for the root.
    pub folder: &'a str,
}

/// Tells the files of one folder from those of another.
pub type Stamp = Text;

impl Helper<'_> {
    /// Finishes or undoes a swap that was cut short, and removes what is left of staged and replaced data.
    pub async fn mend(&self) -> Result<(), Error> {
        self.ask("mend", &[], None).await.map(drop)
    }

    /// The old data is whole until the new is in its place.
    pub async fn swap(&self) -> Result<(), Error> {
        self.ask("swap", &[], None).await.map(drop)
    }

    /// The data stays in the claim, in a folder that no service mounts.
    pub async fn set_aside(&self) -> Result<(), Error> {
        self.ask("set-aside", &[], None).await.map(drop)
    }

    pub async fn free_bytes(&self) -> Result<u64, Error> {
        self.number("free").await
    }

    /// Only an estimate.
    pub async fn used_bytes(&self) -> Result<u64, Error> {
        self.number("used").await
    }

    /// Folders alone do not count.
    pub async fn is_empty(&self) -> Result<bool, Error> {
        Ok(self.ask("first-file", &[], None).await?.is_empty())
    }

    /// Whether it has files that fit none of the `known` stamps. Empty files at the `mount_points` do not count.
    pub async fn has_other_files(&self, known: &[Stamp], mount_points: &[Text]) -> Result<bool, Error> {
        let found = self.stamp(self.folder, &known.join(" "), mount_points).await?;
        Ok(found != "empty" && !known.contains(&found))
    }

    pub async fn staged_stamp(&self, mount_points: &[Text]) -> Result<Stamp, Error> {
        self.stamp(STAGED_FOLDER, "any", mount_points).await
    }

    async fn stamp(&self, folder: &str, known: &str, mount_points: &[Text]) -> Result<Stamp, Error> {
        let arguments = Vec::from_iter([folder, known].into_iter().chain(mount_points.iter().map(Text::as_str)));
        Ok(self.ask("stamp", &arguments, None).await?.into())
    }

    async fn number(&self, action: &str) -> Result<u64, Error> {
        Ok(self.ask(action, &[], None).await?.parse().unwrap_or_default())
    }

    /// Returns what the action prints.
    pub(crate) async fn ask(
        &self,
        action: &str,
        arguments: &[&str],
        input: Option<LocalBoxStream<'_, Input>>,
    ) -> Result<String, Error> {
        let mut printed = Vec::new();
        self.run(action, arguments, input, async |bytes| {
            printed.extend(bytes);
            Ok(())
        })
        .await?;
        Ok(String::from_utf8_lossy(&printed).trim().into())
    }

    /// Returns the end of what the action says on standard error.
    pub(crate) async fn run(
        &self,
        action: &str,
        arguments: &[&str],
        input: Option<LocalBoxStream<'_, Input>>,
        mut take: impl AsyncFnMut(bytes::Bytes) -> std::io::Result<()>,
    ) -> Result<String, Error> {
        let (arguments, mut said) = ([&[action, self.folder], arguments].concat(), Vec::new());
        let text = [FILES, if action == "export-live" { DATABASES } else { "" }, SCRIPT].concat();
        let script =
            Script { pod: &self.pod, container: self.container, start: &[], text: &text, arguments: &arguments };
        let take = async |output| match output {
            Output::Standard(bytes) => take(bytes).await,
            Output::Error(bytes) => {
                said.extend(bytes);
                said.drain(..said.len().saturating_sub(SAID_BYTES));
                Ok(())
            }
        };
        let code = match action {
            "export" | "export-live" | "uploaded" | "sums" => script.run_held(&self.pods, input, take).await?,
            _ => script.run(&self.pods, input, take).await?,
        };
        let said = String::from_utf8_lossy(&said).into_owned();
        if code == Some(0) { Ok(said) } else { Err(Error::Script(said)) }
    }
}

/// `said` ends with what `md5sum` has printed.
pub(crate) fn check_sum(own: Md5, said: &str) -> Result<(), Error> {
    let differs = || Error::Script("the checksum differs between this machine and the cluster".into());
    has_sum(said, own).then_some(()).ok_or_else(differs)
}
