//! Reads and writes files in a service's container.
//!
//! It uses the image's own `sh` and `tar`. Where those are missing or lack the permission, an ephemeral container of the helper
//! image provides its busybox, which the service's container reaches through `/proc`.

mod ephemeral;

use std::io::{self, Read};
use std::sync::Arc;

use davit_archive::TarWriter;
use davit_cluster::{Error, Input, Output};
use davit_document::{Code, Diagnostic, Node, Text};
use davit_object::Object;
use futures::StreamExt;
use futures::stream::{self, LocalBoxStream};
use md5::{Digest, Md5};

use self::ephemeral::Busybox;
use crate::Running;
use davit_deploy::Stop;
use davit_plan::objects::status;
use davit_volume::pipe::{Summed, as_input, consumed, has_sum, is_broken_pipe, produced};
use davit_volume::{Content, Script};

const SCRIPT: &str = include_str!("../shell.sh");
const LACKS_TOOLS: i32 = 127;
const PATHS_AT_ONCE: usize = 50;

pub(crate) struct Shell<'a> {
    running: &'a Running<'a>,
    pod: Object,
    container: Text,
    busybox: Option<Busybox>,
}

struct Answer {
    code: i32,
    said: String,
}

#[derive(PartialEq)]
pub(crate) struct Found {
    pub(crate) exists: bool,
    /// Also for a link to one.
    pub(crate) is_folder: bool,
    pub(crate) is_link: bool,
}

impl<'a> Shell<'a> {
    pub(crate) fn new(running: &'a Running<'a>, pod: &Object, container: &str) -> Self {
        Shell { running, pod: pod.clone(), container: container.into(), busybox: None }
    }

    /// For a container that has the helper image's busybox at `path`.
    pub(crate) fn with_busybox(self, path: &str) -> Self {
        let busybox = Busybox { container: self.container.clone(), start: vec![path.into()], path: path.into() };
        Shell { busybox: Some(busybox), ..self }
    }

    /// What another `script` prints. Like the usual one, it gets the path of busybox as its first argument.
    pub(crate) async fn output(&self, script: &str, arguments: &[&str], input: Vec<u8>) -> Result<String, Stop> {
        let input = stream::iter([Input::Bytes(input.into()), Input::End]).boxed_local();
        match self.ask(script, arguments, Some(input)).await? {
            (Answer { code: 0, .. }, printed) => Ok(printed),
            (Answer { said, .. }, _) => Err(self.failure(&said).into()),
        }
    }

    /// The user and group of the container's program, as far as the pod tells.
    pub(crate) fn user(&self) -> Option<(i64, i64)> {
        let container = status::container(&self.pod, &self.container)?;
        let id = |reported: &str, asked: &str| {
            let contexts = [container.spec, self.pod.spec()].map(|fields| fields.dig(&["securityContext", asked]));
            [container.status.dig(&["user", "linux", reported])].into_iter().chain(contexts).find_map(Node::as_int)
        };
        Some((id("uid", "runAsUser")?, id("gid", "runAsGroup")?))
    }

    pub(crate) async fn look(&mut self, path: &str) -> Result<Found, Stop> {
        let printed = self.with_retry(true, async |shell| shell.ask(SCRIPT, &["kind", path], None).await).await?;
        let has = |word| printed.contains(word);
        Ok(Found { exists: !printed.trim().is_empty(), is_folder: has("folder"), is_link: has("link") })
    }

    pub(crate) async fn remove(&mut self, paths: &[String]) -> Result<(), Stop> {
        for paths in paths.chunks(PATHS_AT_ONCE) {
            let arguments = Vec::from_iter(["remove", ""].into_iter().chain(paths.iter().map(String::as_str)));
            self.with_retry(true, async |shell| shell.ask(SCRIPT, &arguments, None).await).await?;
        }
        Ok(())
    }

    /// Unpacks `content` in `folder`, which is made if it is missing. `options` are those of tar.
    pub(crate) async fn put(&mut self, folder: &str, content: &Content, options: &[&str]) -> Result<(), Stop> {
        let put = async |shell: &Shell| {
            let read = Arc::clone(&content.read);
            let (mut chunks, sum) = produced(move |output| {
                let mut tar = TarWriter(Summed(output, Md5::new()));
                read(&mut |entry, content| tar.add(&entry, content))?;
                Ok(tar.finish()?.1)
            });
            let answer = shell.ask(SCRIPT, &[&["unpack", folder], options].concat(), Some(as_input(&mut chunks))).await;
            drop(chunks);
            match (answer?, sum.await) {
                (_, Err(error)) if !is_broken_pipe(&error) => Err(error.into()),
                ((answer, _), _) if answer.code != 0 => Ok((answer, ())),
                ((answer, printed), sum) => shell.check(&printed, sum?).map(|()| (answer, ())),
            }
        };
        self.with_retry(content.is_repeatable, put).await
    }

    /// Gives `consume` the archive that tar makes in `folder` with these `arguments`.
    pub(crate) async fn get(
        &mut self,
        folder: &str,
        arguments: &[&str],
        is_repeatable: bool,
        consume: impl Fn(&mut dyn Read) -> Result<(), davit_archive::Error> + Send + Clone + 'static,
    ) -> Result<(), Stop> {
        let get = async |shell: &Shell| {
            let consume = consume.clone();
            let (sender, sum) = consumed(move |input| {
                let mut input = Summed(input, Md5::new());
                consume(&mut input)?;
                Ok(io::copy(&mut input, &mut io::sink()).map(|_| input.1)?)
            });
            let take = async |bytes| sender.send(bytes).await.map_err(|_| io::ErrorKind::BrokenPipe.into());
            let answer = shell.script(SCRIPT, &[&["pack", folder], arguments].concat(), None, take).await;
            drop(sender);
            match (answer, sum.await) {
                (Ok(answer), _) if answer.code != 0 => Ok((answer, ())),
                (Ok(ref answer), _) if let Some((said, _)) = answer.said.split_once("davit-tar-failed") => {
                    Ok((Answer { code: 1, said: said.into() }, ()))
                }
                (Err(Error::Output(_)) | Ok(_), Err(error)) => Err(error.into()),
                (answer, sum) => {
                    let answer = answer?;
                    shell.check(&answer.said, sum?).map(|()| (answer, ()))
                }
            }
        };
        self.with_retry(is_repeatable, get).await
    }

    fn check(&self, said: &str, sum: Md5) -> Result<(), Stop> {
        has_sum(said, sum)
            .then_some(())
            .ok_or_else(|| self.failure("the checksum differs between this machine and the container").into())
    }

    /// Tries once more with that busybox, if they may help.
    async fn with_retry<T>(
        &mut self,
        is_repeatable: bool,
        work: impl AsyncFn(&Shell) -> Result<(Answer, T), Stop>,
    ) -> Result<T, Stop> {
        let (mut answer, mut result) = work(self).await?;
        let is_denied =
            answer.code != 0 && ["Permission denied", "not permitted"].iter().any(|words| answer.said.contains(words));
        if (answer.code == LACKS_TOOLS || is_denied) && is_repeatable && self.busybox.is_none() {
            let busybox = match self.provide_busybox(true).await {
                Err(_) if !is_denied => self.provide_busybox(false).await,
                outcome => outcome,
            };
            let need = if is_denied { answer.said.trim() } else { "the image lacks `sh`, `tar` or `md5sum`" };
            let help =
                "davit can make up for that with an ephemeral container, if you may patch `pods/ephemeralcontainers`";
            let busybox = busybox.map_err(|cause| self.failure(&format!("{need}\n{cause}")).help(help))?;
            self.busybox = Some(busybox);
            (answer, result) = work(self).await?;
        }
        if answer.code == 0 { Ok(result) } else { Err(self.failure(&answer.said).into()) }
    }

    fn failure(&self, said: &str) -> Diagnostic {
        Diagnostic::error(
            Code::TransferFailed,
            format!("cannot copy files in the container `{}` of {}", self.container, self.pod.id()),
        )
        .output(self.running.secrets().quote(said).into_iter().take(20))
    }

    /// Also gives what the script prints.
    async fn ask(
        &self,
        script: &str,
        arguments: &[&str],
        input: Option<LocalBoxStream<'_, Input>>,
    ) -> Result<(Answer, String), Stop> {
        let mut printed = Vec::new();
        let take = async |bytes| {
            printed.extend(bytes);
            Ok(())
        };
        let answer = self.script(script, arguments, input, take).await?;
        Ok((answer, String::from_utf8_lossy(&printed).into_owned()))
    }

    async fn script(
        &self,
        text: &str,
        arguments: &[&str],
        input: Option<LocalBoxStream<'_, Input>>,
        mut take: impl AsyncFnMut(bytes::Bytes) -> io::Result<()>,
    ) -> Result<Answer, Error> {
        let (container, start, busybox) = match &self.busybox {
            Some(Busybox { container, start, path }) => (container, &start[..], path.as_str()),
            None => (&self.container, &[][..], ""),
        };
        let (start, words) = (Vec::from_iter(start.iter().map(Text::as_str)), [&[busybox], arguments].concat());
        let script = Script { pod: self.pod.name(), container, start: &start, text, arguments: &words };
        let mut said = Vec::new();
        let take = async |output| match output {
            Output::Standard(bytes) => take(bytes).await,
            Output::Error(bytes) => {
                said.extend(bytes);
                Ok(())
            }
        };
        let code = match arguments[0] {
            "pack" | "sums" => script.run_held(&self.running.pods(), input, take).await?,
            _ => script.run(&self.running.pods(), input, take).await?,
        };
        Ok(Answer { code: code.unwrap_or(LACKS_TOOLS), said: String::from_utf8_lossy(&said).into_owned() })
    }
}
