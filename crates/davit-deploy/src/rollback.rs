//! `rollback`, which is `up` with the release of a revision.

use davit_document::{Code, Diagnostic, Node, Text};
use davit_object::{Object, Role, quantity};

use crate::application::Scope;
use crate::live::Live;
use crate::plan::Request;
use crate::revision::History;
use crate::up::{deploy, prepare};
use crate::volumes::Folders;
use crate::{Stop, UpOptions};

pub(crate) async fn rollback(scope: &Scope<'_>, number: Option<u32>, options: &UpOptions) -> Result<(), Stop> {
    let history = History::read(scope).await?;
    history.summaries(&scope.identity)?;
    let revision = history.choose(&scope.identity, number)?;
    let (mut release, catalog) = prepare(scope, history.open(revision)?, options).await?;
    let live = Live::read(scope, &release.objects, catalog).await?;
    release.objects.iter_mut().for_each(|object| keep_grown_sizes(object, &live));
    scope.step(format!("Rolling back to revision {}", revision.number));
    let note = Diagnostic::note(Code::DataStays, "a rollback runs no Job, and the data in volumes stays as it is");
    scope
        .console
        .message(note.help("if a later migration has changed a database, the earlier program must work with that"));
    let request = Request { release: &release, services: &[], rollback_to: Some(revision.number) };
    deploy(scope, &live, request, &Folders::default(), options).await?
}

/// A volume cannot shrink, so one that has grown since a revision keeps its size in a rollback.
fn keep_grown_sizes(object: &mut Object, live: &Live) {
    const SIZE: [&str; 4] = ["spec", "resources", "requests", "storage"];
    let Some(running) = live.objects.get(&object.id()) else { return };
    let keep = |claim: &mut Node, grown: &Node| {
        let is_smaller = |size: &&mut Node| quantity::parse(size.text()) < quantity::parse(grown.dig(&SIZE).text());
        claim.dig_mut(&SIZE).filter(is_smaller).into_iter().for_each(|size| *size = grown.dig(&SIZE).clone());
    };
    if object.role == Role::Claim {
        keep(&mut object.body, &running.body);
    }
    let name = |template: &Node| Text::from(template.dig(&["metadata", "name"]).text());
    for template in object.body.dig_mut(&["spec", "volumeClaimTemplates"]).into_iter().flat_map(Node::items_mut) {
        if let Some(grown) =
            running.spec().get("volumeClaimTemplates").items().iter().find(|grown| name(grown) == name(template))
        {
            keep(template, grown);
        }
    }
}
