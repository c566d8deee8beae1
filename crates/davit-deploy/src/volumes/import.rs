//! `volumes import`.

use davit_document::{Code, Diagnostic};
use davit_object::Release;
use davit_object::release::Origin;

use super::Content;
use super::helper::Helper;
use super::pause::{Users, resume_in_order};
use super::place::{Choice, Place};
use super::staging::stage;
use super::upload::record_import;
use crate::application::Scope;
use crate::deployed::Deployed;
use crate::stop::refuse;
use crate::{Event, Stop};

pub struct Import {
    /// As in the Compose file, or else a claim's own name.
    pub volume: String,
    /// One replica, counted from 1. Without it, each gets the content.
    pub index: Option<usize>,
    pub content: Content,
}

/// The services stop once for all volumes, and only when all new data is in the cluster.
pub(crate) async fn import(
    scope: &Scope<'_>,
    release: &Release,
    imports: &[Import],
    replaces: bool,
    image: &str,
) -> Result<(), Stop> {
    let (deployed, mut targets) = (Deployed::read_checked(scope, release).await?, Vec::new());
    for Import { volume, index, content } in imports {
        let places = Place::chosen(scope, release, &deployed, &Choice { name: volume, index: *index })?;
        if places.len() > 1 && !content.is_repeatable {
            let message = format!("volume `{volume}` has a PVC for each replica, and a stream can fill only one");
            return Err(Diagnostic::error(Code::NoSuchReplica, message)
                .help("choose one with `--index`, or import from a file")
                .into());
        }
        let content = places[0].volume.into_iter().fold(content.clone(), Content::for_volume);
        let size = if content.is_repeatable { Some(content.survey(false).await?.bytes) } else { None };
        targets.extend(places.into_iter().map(|place| (place, content.clone(), size)));
    }
    let claims = Vec::from_iter(targets.iter().map(|(place, ..)| place.claim.as_str()));
    let (users, mut helpers) = (Users { claims: &claims, with_readers: true }, Vec::new());
    users.check(&deployed)?;
    for (place, _, size) in &targets {
        place.create(scope, release, size.unwrap_or(0), None).await?;
        // A new claim gets its storage beside those before it.
        helpers.push(Helper::start(scope, place, &Deployed::read(scope, release).await?, image).await?);
    }
    let check_empty = async || {
        let mut errors = Vec::new();
        for helper in helpers.iter().filter(|_| !replaces) {
            errors.extend((!helper.ask("first-file", &[]).await?.is_empty()).then(|| not_empty(helper.place)));
        }
        refuse(errors)
    };
    let outcome = async {
        check_empty().await?;
        for (helper, (_, content, size)) in helpers.iter().zip(&targets) {
            stage(helper, content, *size).await?;
        }
        users.pause(scope, release).await?;
        // A service may have written in the meantime.
        check_empty().await?;
        for (helper, (place, content, _)) in helpers.iter().zip(&targets) {
            helper.ask("swap", &[]).await?;
            if let Some((volume, Origin::Bind(bind))) = place.volume.map(|volume| (volume, &volume.origin)) {
                record_import(helper, volume, bind, content.folder.as_ref() == Some(&bind.path)).await?;
            }
        }
        resume_in_order(scope, release).await
    };
    let outcome = outcome.await;
    let finished = crate::all(helpers.iter().map(Helper::finish)).await;
    outcome.and(finished)?;
    let names = Vec::from_iter(imports.iter().map(|import| import.volume.as_str())).join(", ");
    scope.console.event(Event::Done { summary: format!("Imported {names}"), revision: None });
    Ok(())
}

fn not_empty(place: &Place) -> Diagnostic {
    Diagnostic::error(Code::VolumeNotEmpty, format!("volume `{}` is not empty", place.name()))
        .help("`--replace` deletes what it holds; you can save that first with `davit volumes export`")
}
