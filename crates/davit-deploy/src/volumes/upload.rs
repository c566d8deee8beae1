//! `up` fills a bound folder's volume, and keeps it up to date for as long as the cluster writes nothing to it.

use std::collections::BTreeSet;

use davit_archive::{Error, Survey};
use davit_document::{Code, Diagnostic, Text};
use davit_object::kinds::PERSISTENT_VOLUME_CLAIM;
use davit_object::marks::NEEDED_SIZE;
use davit_object::names::hex;
use davit_object::release::{Bind, Origin, Volume};
use davit_object::{Object, Release, Role};
use tokio::sync::{Mutex, OnceCell};

use super::content::LARGE_BYTES;
use super::helper::Helper;
use super::pause::{Users, resume};
use super::place::{Place, volume_name};
use super::record::Record;
use super::staging::stage;
use super::{Content, size};
use crate::application::Scope;
use crate::deployed::Deployed;
use crate::live::Live;
use crate::plan::{Action, Plan};
use crate::transfer::claims_of;
use crate::{Stop, UpOptions};

/// What the action `stamp` prints for a volume without files.
const EMPTY: &str = "empty";

/// The bound folders of a release that have content on this machine which may not be in the cluster yet.
#[derive(Default)]
pub(crate) struct Folders(Vec<Folder>);

struct Folder {
    volume: Volume,
    bind: Bind,
    survey: Result<Survey, Error>,
}

/// One claim that lacks the present content of its folder.
struct Upload<'a> {
    folder: &'a Folder,
    place: Place<'a>,
    /// None if the claim is new, or has had nothing from `up`.
    record: Option<Record>,
    exists: bool,
    done: OnceCell<()>,
}

pub(crate) struct Uploads<'a> {
    release: &'a Release,
    options: &'a UpOptions,
    list: Vec<Upload<'a>>,
    /// Each pauses services and resumes all, and gives new claims their nodes.
    turn: Mutex<()>,
}

fn claim<'l>(live: &'l Live, name: &str) -> Option<&'l Object> {
    live.all(PERSISTENT_VOLUME_CLAIM).find(|claim| claim.name() == name)
}

impl Folder {
    fn source(&self) -> Text {
        self.survey.as_ref().map_or("unreadable".into(), |survey| hex(&survey.fingerprint))
    }

    fn bytes(&self) -> u64 {
        self.survey.as_ref().map_or(0, |survey| survey.bytes)
    }

    fn content(&self) -> Content {
        Content::of_bind(&self.volume, &self.bind)
    }

    fn message(&self, severity: fn(Code, String) -> Diagnostic, code: Code, text: &str) -> Diagnostic {
        severity(code, format!("`{}` {text}", self.volume.name)).at(self.volume.span, "")
    }
}

impl Folders {
    /// Also gives the release's claims the sizes that their data needs.
    pub(crate) async fn read(release: &mut Release, live: &Live, options: &UpOptions) -> Self {
        let mut folders = Vec::new();
        for volume in &release.volumes {
            let Origin::Bind(bind) = &volume.origin else { continue };
            // A folder outside the project is copied only once.
            let is_open = |name: &Text| match claim(live, name) {
                Some(claim) => bind.is_uploaded && (bind.is_in_project || Record::on(claim).is_none()),
                None => true,
            };
            if bind.has_content && volume.claims.iter().any(is_open) {
                let survey = Content::of_bind(volume, bind).fingerprint().await;
                folders.push(Folder { volume: volume.clone(), bind: bind.clone(), survey });
            }
        }
        for object in release.objects.iter_mut().filter(|object| object.role == Role::Claim) {
            let folder = folders
                .iter()
                .find(|folder| folder.bind.is_uploaded && options.uploads && folder.volume.claims[0] == object.name());
            let size = match claim(live, object.name()) {
                Some(claim) => claim.annotation(NEEDED_SIZE).map_or(0, size::parse),
                None => size::needed(folder.map_or(0, Folder::bytes), size::of(object)),
            };
            size::raise(object, size);
        }
        Folders(folders)
    }

    fn pending<'a>(&'a self, live: &Live, plan: &Plan) -> Vec<Upload<'a>> {
        let mut uploads = Vec::new();
        for (folder, name) in
            self.0.iter().flat_map(|folder| folder.volume.claims.iter().map(move |name| (folder, name)))
        {
            let is_mounted = plan
                .entries
                .values()
                .any(|entry| entry.action != Action::Share && volume_name(&entry.object, name).is_some());
            let is_copied = plan.transfers().any(|transfer| claims_of(transfer)[1] == name);
            let (exists, record) = (claim(live, name).is_some(), claim(live, name).and_then(Record::on));
            let is_current =
                record.as_ref().is_some_and(|record| record.source == folder.source() || folder.survey.is_err());
            if is_mounted && !is_copied && !is_current {
                let place = Place::planned(plan.request.release, &folder.volume, name);
                uploads.push(Upload { folder, place, record, exists, done: OnceCell::new() });
            }
        }
        uploads
    }

    /// The lines for `diff`, which cannot look into a volume.
    pub(crate) fn describe(&self, live: &Live, plan: &Plan) -> String {
        let line = |upload: &Upload| {
            let condition =
                if upload.exists { ", unless the cluster has written to it; its pods then restart" } else { "" };
            format!(
                "~ persistentvolumeclaim/{}: gets the content of {}{condition}\n",
                upload.place.claim,
                upload.place.name()
            )
        };
        let is_open = |upload: &&Upload| {
            upload.folder.bind.is_uploaded && !upload.record.as_ref().is_some_and(|record| record.is_written)
        };
        self.pending(live, plan).iter().filter(is_open).map(line).collect()
    }

    /// Decides what is copied, and asks for consent. It changes no data. The `rescued` claims have the data of a pod.
    pub(crate) async fn decide<'a>(
        &'a self,
        scope: &Scope<'_>,
        live: &Live,
        plan: &mut Plan<'a>,
        options: &'a UpOptions,
        rescued: &[Text],
    ) -> Result<Uploads<'a>, Stop> {
        let (release, mut list, mut agreed) = (plan.request.release, Vec::new(), BTreeSet::new());
        for upload in self.pending(live, plan) {
            let (folder, claim) = (upload.folder, &upload.place.claim);
            if !folder.bind.is_uploaded {
                let warning = folder.message(
                    Diagnostic::warning,
                    Code::VolumeNotFilled,
                    "has content, but its label asks for a volume that starts empty",
                );
                scope.console.message(warning.help("copy it in with `davit volumes import`, or remove the label"));
            } else if rescued.contains(claim) || (upload.exists && upload.is_written(scope, release, options).await?) {
                upload.warn_of_data(scope);
            } else if options.uploads {
                if agreed.insert(&folder.volume.name) {
                    agree(scope, folder, options).await?;
                }
                plan.run_jobs_again(claim);
                list.push(upload);
            } else {
                let warning = folder.message(
                    Diagnostic::warning,
                    Code::VolumeNotFilled,
                    "has content, which `--no-upload` keeps out of its volume",
                );
                scope.console.message(warning.help("copy it in with `davit volumes import`"));
                list.push(upload);
            }
        }
        Ok(Uploads { release, options, list, turn: Mutex::new(()) })
    }
}

async fn agree(scope: &Scope<'_>, folder: &Folder, options: &UpOptions) -> Result<(), Stop> {
    let other_ways = "`--no-upload` starts without it, and `davit volumes import --from-docker` has Docker read it";
    let text = match &folder.survey {
        Err(error) => {
            let error = folder.message(
                Diagnostic::error,
                Code::UploadNeeded,
                &format!("has content that davit cannot copy into its volume: {error}"),
            );
            return Err(error.help(format!("nothing has been changed; {other_ways}")).into());
        }
        Ok(survey) if !folder.bind.is_in_project => {
            format!("lies outside the project, and has {} MiB for its volume", survey.bytes.div_ceil(1 << 20))
        }
        Ok(survey) if survey.bytes > LARGE_BYTES => format!("has {} MiB for its volume", survey.bytes >> 20),
        Ok(_) => return Ok(()),
    };
    let message = |severity| folder.message(severity, Code::UploadNeeded, &text);
    if options.consent.to_questions || scope.console.confirm(message(Diagnostic::warning), "Upload it?").await {
        return Ok(());
    }
    Err(message(Diagnostic::error).help(format!("nothing has been changed; `--yes` uploads it.\n{other_ways}")).into())
}

/// `folder` is the one in the claim, and `known` are the stamps that are of interest.
async fn stamp(helper: &Helper<'_>, folder: &str, known: &str, mount_points: &[Text]) -> Result<Text, Stop> {
    let arguments = Vec::from_iter([folder, known].into_iter().chain(mount_points.iter().map(Text::as_str)));
    Ok(helper.ask("stamp", &arguments).await?.into())
}

impl Upload<'_> {
    /// With today's mount points too.
    fn record(&self) -> Record {
        let record = self.record.clone().unwrap_or_default();
        let mount_points =
            BTreeSet::from_iter(record.mount_points.iter().chain(&self.folder.bind.mount_points).cloned());
        Record { mount_points: mount_points.into_iter().collect(), ..record }
    }

    async fn is_written(&self, scope: &Scope<'_>, release: &Release, options: &UpOptions) -> Result<bool, Stop> {
        if self.record().is_written {
            return Ok(true);
        }
        let helper =
            Helper::start(scope, &self.place, &Deployed::read(scope, release).await?, &options.helper_image).await?;
        let is_written = self.finds_writes(&helper).await?;
        helper.finish().await?;
        Ok(is_written)
    }

    async fn finds_writes(&self, helper: &Helper<'_>) -> Result<bool, Stop> {
        let record = self.record();
        let found = stamp(helper, self.place.folder, &record.stamps.join(" "), &record.mount_points).await?;
        let is_written = found != EMPTY && !record.stamps.contains(&found);
        if is_written {
            Record { is_written, ..record }.write(helper.scope, &self.place.claim).await?;
        }
        Ok(is_written)
    }

    fn warn_of_data(&self, scope: &Scope<'_>) {
        let name = davit_document::shell_word(self.place.name());
        let text = "has content that is not copied, since the cluster has written data of its own to that volume";
        let help = format!(
            "copy single files with `davit cp`, or replace all of the volume with `davit volumes import {name} {name} --replace`"
        );
        scope.console.message(self.folder.message(Diagnostic::warning, Code::FolderIsData, text).help(help));
    }

    async fn run(&self, scope: &Scope<'_>, release: &Release, options: &UpOptions) -> Result<(), Stop> {
        let (folder, place, mut record) = (self.folder, &self.place, self.record());
        place.create(scope, release, if options.uploads { folder.bytes() } else { 0 }, None).await?;
        if !options.uploads {
            // A volume that has had an upload gets the next one, once the flag is gone.
            let declined = Record { source: folder.source(), ..record };
            return if self.record.is_some() { Ok(()) } else { Ok(declined.write(scope, &place.claim).await?) };
        }
        let helper = Helper::start(scope, place, &Deployed::read(scope, release).await?, &options.helper_image).await?;
        stage(&helper, &folder.content(), Some(folder.bytes())).await?;
        // The files of a database that runs would not fit together.
        if hex(&folder.content().fingerprint().await?.fingerprint) != folder.source() {
            let error = folder.message(Diagnostic::error, Code::TransferFailed, "has changed while it was copied");
            return Err(error.help("stop whatever writes to it, and run the same command again").into());
        }
        let staged = stamp(&helper, ".davit-import", "any", &record.mount_points).await?;
        Users { claims: &[&place.claim], with_readers: true }.pause(scope, release).await?;
        if self.finds_writes(&helper).await? {
            self.warn_of_data(scope);
        } else {
            record.stamps.push(staged.clone());
            record.write(scope, &place.claim).await?;
            helper.ask("swap", &[]).await?;
            Record { source: folder.source(), stamps: vec![staged], ..record }.write(scope, &place.claim).await?;
        }
        resume(scope).await?;
        helper.finish().await
    }
}

impl Uploads<'_> {
    /// Fills the claims that the workload mounts. Each has its turn with the first workload that does.
    pub(crate) async fn before(&self, scope: &Scope<'_>, workload: &Object) -> Result<(), Stop> {
        for upload in self.list.iter().filter(|upload| volume_name(workload, &upload.place.claim).is_some()) {
            let run = async || {
                let _turn = self.turn.lock().await;
                upload.run(scope, self.release, self.options).await
            };
            upload.done.get_or_try_init(run).await?;
        }
        Ok(())
    }
}

/// After an import, `up` takes the local folder to be settled. It goes on copying changes only if that `is_the_folder` itself.
pub(super) async fn record_import(
    helper: &Helper<'_>,
    volume: &Volume,
    bind: &Bind,
    is_the_folder: bool,
) -> Result<(), Stop> {
    let survey =
        if bind.is_in_project { Content::of_bind(volume, bind).fingerprint().await } else { Ok(Survey::default()) };
    let folder = Folder { volume: volume.clone(), bind: bind.clone(), survey };
    let stamps = match is_the_folder && bind.is_in_project {
        true => vec![stamp(helper, helper.place.folder, "any", &bind.mount_points).await?],
        false => Vec::new(),
    };
    let record = Record { source: folder.source(), stamps, mount_points: bind.mount_points.clone(), is_written: false };
    Ok(record.write(helper.scope, &helper.place.claim).await?)
}
