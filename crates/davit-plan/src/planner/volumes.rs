//! `volumes import` and `volumes export`.
//!
//! ```text
//! import:  stage beside the data ─ pause ─ swap ─ start again
//! export:  pause ─ read ─ start again
//! ```
//!
//! The old data stays whole until the swap, and a workload that is paused says so itself. So the next run mends any interruption.

use davit_document::{Code, Diagnostic, Text, did_you_mean, quoted_list};
use davit_object::release::Volume;
use davit_object::{Object, Release};

use super::expected_claims::ExpectedClaims;
use super::pausing::{Pause, after_killed_run, starting};
use crate::objects::scale;
use crate::objects::secrets::Secrets;
use crate::objects::upload_record::UploadRecord;
use crate::operation::{ClaimUsers, Replaces, Source, Task, VolumeClaim};
use crate::state::not_running;
use crate::{ClusterState, Event, Identity, Operation, Plan, Refused};

/// What both commands start from.
pub struct Volumes<'a> {
    pub identity: &'a Identity,
    pub release: &'a Release,
    pub state: &'a ClusterState,
    pub helper_image: &'a str,
}

/// New data for one volume.
pub struct Import {
    pub claims: Vec<VolumeClaim>,
    /// None for a stream.
    pub bytes: Option<u64>,
    /// That of the volume's bound folder, whose present content `up` then takes to be settled.
    pub fingerprint: Text,
    /// Whether the data is that very folder's. Only then does `up` go on copying its changes.
    pub is_own_folder: bool,
}

impl Volumes<'_> {
    /// `name` is a volume's in the Compose file, or else a claim's own. `index` chooses a replica, counted from 1.
    pub fn claims(&self, name: &str, index: Option<usize>) -> Result<Vec<VolumeClaim>, Refused> {
        let Volumes { identity, release, state, .. } = self;
        state.check_environment_of_workloads(identity)?;
        let running = state.own_workloads(identity, release);
        let of_volume = |volume| VolumeClaim::all_of(&release.objects, state, &running, volume);
        let unused = || state.claim(identity, name).filter(|claim| identity.has_claim(claim)).map(VolumeClaim::unused);
        let claims = match release.volumes.iter().find(|volume| volume.is_called(name)) {
            Some(volume) => of_volume(volume),
            None => Vec::from_iter(
                release.volumes.iter().flat_map(of_volume).find(|claim| claim.name == name).or_else(unused),
            ),
        };
        let names = || release.volumes.iter().map(|volume| volume.name.as_str());
        let error = match index {
            _ if claims.is_empty() => {
                let all = || format!("the project has {}; see `davit volumes list`", quoted_list(names()));
                Diagnostic::error(Code::UndefinedVolume, format!("there is no volume `{name}`"))
                    .help(did_you_mean(name, names()).unwrap_or_else(all))
            }
            None => return Ok(claims),
            Some(index) => match claims.into_iter().nth(index.wrapping_sub(1)) {
                Some(claim) => return Ok(vec![claim]),
                None => Diagnostic::error(Code::NoSuchReplica, format!("volume `{name}` has no replica {index}")),
            },
        };
        Err(error.into())
    }

    /// With `is_live`, its writers run on.
    pub fn export(&self, name: &str, index: Option<usize>, is_live: bool) -> Result<Plan, Refused> {
        let claims = self.claims(name, index)?;
        let [claim] = &claims[..] else {
            let message = format!("volume `{name}` has a PVC for each of {} replicas", claims.len());
            return Err(Diagnostic::error(Code::NoSuchReplica, message).help("choose one with `--index`").into());
        };
        self.state.claim(self.identity, &claim.name).ok_or_else(|| not_running(self.identity))?;
        let users = ClaimUsers { claims: Vec::from_iter((!is_live).then(|| claim.name.clone())), with_readers: false };
        let (mut plan, pause) = self.paused_plan(users, format!("Exported volume {}", claim.volume_name()));
        let stopped = pause.iter().flat_map(|operation| match operation {
            Operation::Stop { workloads, services, .. } if !workloads.iter().all(scale::is_stopped) => &services[..],
            _ => &[],
        });
        let opening = Task::from(Operation::StartHelper(Box::new(claim.clone())));
        plan.before.then(match quoted_list(stopped) {
            names if names.is_empty() => opening,
            names => {
                opening.announced(format!("{names} will stop until the copy is whole. With --live, nothing stops."))
            }
        });
        plan.before.then(pause);
        plan.before.then(vec![
            Operation::Export { claim: claim.name.clone(), is_live },
            Operation::StopHelper(claim.name.clone()),
        ]);
        Ok(plan)
    }

    pub fn import(&self, imports: &[Import], replaces: bool) -> Result<Plan, Refused> {
        if let Some(stream) = imports.iter().find(|import| import.claims.len() > 1 && import.bytes.is_none()) {
            let name = stream.claims[0].volume_name();
            let message = format!("volume `{name}` has a PVC for each replica, and a stream can fill only one");
            let error = Diagnostic::error(Code::NoSuchReplica, message);
            return Err(error.help("choose one with `--index`, or import from a file").into());
        }
        let source = |position: usize| Source::Import { position, bytes: imports[position].bytes };
        self.replace(imports, source, Vec::new(), replaces, "Imported")
    }

    /// The services stop once for all volumes, and only when all new data is in the cluster. `filling` adds to what is staged.
    pub(super) fn replace(
        &self,
        imports: &[Import],
        source: impl Fn(usize) -> Source,
        filling: Vec<Operation>,
        replaces: bool,
        verb: &str,
    ) -> Result<Plan, Refused> {
        let names = Vec::from_iter(imports.iter().flat_map(|import| &import.claims).map(|claim| claim.name.clone()));
        let mut volumes = Vec::from_iter(imports.iter().map(|import| import.claims[0].volume_name()));
        volumes.dedup();
        let users = ClaimUsers { claims: names.clone(), with_readers: true };
        let (mut plan, pause) = self.paused_plan(users, format!("{verb} {}", volumes.join(", ")));
        let mut expected = ExpectedClaims::of(self.identity, self.state);
        let [mut opening, mut staging, mut swapping] = [const { Vec::new() }; 3];
        for (position, import) in imports.iter().enumerate() {
            for claim in &import.claims {
                // A new claim gets its storage beside those before it.
                opening.extend(expected.create_for_data(
                    &self.release.objects,
                    claim,
                    import.bytes.unwrap_or(0),
                    None,
                )?);
                opening.push(Operation::StartHelper(Box::new(claim.clone())));
                let bind = claim.volume.as_ref().and_then(Volume::bind);
                let followed = bind.filter(|bind| import.is_own_folder && bind.is_in_project);
                staging.push(Operation::Stage {
                    claim: claim.name.clone(),
                    source: source(position),
                    stamp_ignores: followed.map(|bind| bind.mount_points.clone()),
                });
                let record = bind.map(|bind| UploadRecord {
                    source: import.fingerprint.clone(),
                    mount_points: bind.mount_points.clone(),
                    ..UploadRecord::default()
                });
                swapping.extend(expected.end_rescue(&claim.name));
                let replaces = if replaces { Replaces::Anything } else { Replaces::Nothing };
                swapping.push(Operation::Swap { claim: claim.name.clone(), replaces, record });
            }
        }
        let empty = Vec::from_iter(names.iter().filter(|_| !replaces).cloned().map(Operation::RequireEmpty));
        // A service may write until it is paused, so the volumes are looked into twice.
        for operations in [opening, empty.clone(), staging, filling, pause, empty, swapping] {
            plan.before.then(operations);
        }
        // A service may get another node, and needs the disk there.
        plan.before.side_by_side(names.into_iter().map(Operation::StopHelper));
        Ok(plan)
    }

    /// A plan that ends by starting the `users` again, and the operations that pause them.
    fn paused_plan(&self, users: ClaimUsers, summary: String) -> (Plan, Vec<Operation>) {
        let Volumes { identity, release, state, .. } = *self;
        let Pause { mut workloads, operations, obstacles } = Pause::of(identity, release, state, users);
        // One that the user has stopped stays so. One that a killed run has paused is started too.
        workloads.retain(|workload| !scale::is_stopped(workload));
        workloads.extend(state.workloads().filter(|workload| scale::is_paused_by(identity, workload)));
        let mut plan = Plan {
            rollout: starting(release, state, &workloads, |workload: &Object| {
                vec![Operation::Resume(workload.clone())]
            }),
            obstacles,
            done: Some(Event::Done { summary, revision: None }),
            helper_image: self.helper_image.into(),
            secrets: Secrets::of(release.objects.iter()),
            ..Plan::default()
        };
        plan.before.side_by_side(after_killed_run(identity, state));
        (plan, operations)
    }
}
