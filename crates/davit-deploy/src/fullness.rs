//! Asks containers how full their volumes are.

use std::collections::BTreeMap;
use std::time::Duration;

use davit_cluster::{Output, Process};
use davit_document::Text;
use davit_object::Object;
use davit_plan::health::fullness::{DiskUse, Viewpoint, viewpoints, warning};
use futures::{StreamExt, stream};
use tokio::time::timeout;

use crate::{Application, REQUESTS_AT_ONCE};

/// A node may be lost, or a file server may hang.
const PATIENCE: Duration = Duration::from_secs(10);

impl Application<'_> {
    /// The use of each claim that these pods mount, unless the image has no `df` or the user may run no program.
    /// It warns of those that are nearly full.
    pub async fn check_fullness<'p>(&self, pods: impl IntoIterator<Item = &'p Object>) -> BTreeMap<Text, DiskUse> {
        let ask = async |(claim, Viewpoint { pod, container, path }): (Text, Viewpoint)| {
            let (mut printed, command) = (Vec::new(), ["df", "-Pk", path]);
            let take = async |output| {
                if let Output::Standard(bytes) = output {
                    printed.extend(bytes);
                }
                Ok(())
            };
            let process = Process { pod, container, command: &command, has_terminal: false, input: None };
            timeout(PATIENCE, self.pods().run(process, take)).await.ok()?.ok()?;
            Some((claim, DiskUse::read(&String::from_utf8_lossy(&printed))?))
        };
        let answers =
            stream::iter(viewpoints(pods)).map(ask).buffer_unordered(REQUESTS_AT_ONCE).collect::<Vec<_>>().await;
        let used = BTreeMap::from_iter(answers.into_iter().flatten());
        let warnings = used.iter().filter_map(|(claim, disk)| warning(claim, disk.percent));
        warnings.for_each(|warning| self.scope().console.message(warning));
        used
    }
}
