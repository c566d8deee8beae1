//! What each command would do to a recorded state, as `diff` shows it.

use std::collections::HashMap;

use davit_document::Text;
use davit_plan::operation::Consent;
use davit_plan::planner::up::{Recreation, UpOptions};
use davit_plan::planner::volumes::{Import, Volumes};
use davit_plan::planner::{DownOptions, down};
use davit_plan::state::PodData;
use davit_plan::{ClusterState, Identity, Operation, Plan, Refused, diff, gate};

use super::Recorded;
use crate::support::{HELPER_IMAGE, convert, plan_rollback, plan_up};

/// The lines of `diff` without their details and hashes, and then what the gate says without any consent.
fn verdict(identity: &Identity, state: &ClusterState, plan: Result<Plan, Refused>) -> String {
    let refusal = |Refused(errors): Refused| format!("refused: {}", errors[0].code.name());
    let plan = match plan {
        Ok(plan) => plan,
        Err(refused) => return refusal(refused),
    };
    let is_hash = |word: &str| matches!(word.len(), 8 | 10) && word.bytes().all(|byte| byte.is_ascii_hexdigit());
    let plain = |line: &str| {
        line.split(['-', ':', ' '])
            .filter(|word| is_hash(word))
            .fold(line.to_owned(), |line, hash| line.replace(hash, "#"))
    };
    let text = diff::describe(identity, state, &plan, &HashMap::new());
    let lines = text
        .lines()
        .filter(|line| !line.starts_with(' '))
        .map(|line| if line.starts_with("! unsafe") { "! unsafe".into() } else { plain(line) });
    let gated = gate::review(identity, state, &plan, Consent::default())
        .map(|review| review.questions.first().map(|question| question.prompt.into()));
    Vec::from_iter(lines.chain(gated.unwrap_or_else(|refused| Some(refusal(refused))))).join("\n")
}

impl Recorded {
    pub(super) fn plan_edit(&self, state: &ClusterState, edits: &[(&str, &str)]) -> Result<Plan, Refused> {
        let edit = |compose: String, (old, new): &(&str, &str)| {
            assert!(compose.contains(old), "{old}");
            compose.replace(old, new)
        };
        let (release, _) = convert(&edits.iter().fold(self.compose.clone(), edit), None).unwrap();
        plan_up(&self.identity, state, &release, &UpOptions::default(), "")
    }

    fn after_edit(&self, edits: &[(&str, &str)]) -> String {
        let state = self.state();
        verdict(&self.identity, &state, self.plan_edit(&state, edits))
    }
}

#[track_caller]
fn assert_all(table: impl IntoIterator<Item = (String, &'static str)>) {
    let wrong = Vec::from_iter(
        table
            .into_iter()
            .filter(|(found, right)| !found.lines().eq(right.lines().map(str::trim)))
            .map(|(found, right)| format!("{found}\n  and not\n{right}")),
    );
    assert!(wrong.is_empty(), "{}", wrong.join("\n\n"));
}

#[test]
fn each_edit_has_its_plan() {
    let ready = Recorded::named("ready");
    let table: [(&[(&str, &str)], &str); 9] = [
        (&[], ""),
        (
            &[(":-live", ":-trial")],
            "~ deployment/web: its pods restart
             ~ secret/web-env-#: takes the place of web-env-#",
        ),
        (&[("['true']", "[echo]")], "+ job/migrate-#: runs"),
        (
            &[("  web:", "  site:")],
            "~ networkpolicy/db.default
             + deployment/site
             + service/site
             + secret/site-env-#
             - deployment/web: pruned
             - service/web: pruned",
        ),
        (
            &[("{data: {}}", "{data: {labels: {davit.size: 5Gi}}}")],
            "~ persistentvolumeclaim/data-db-0: grows to 5Gi
             ~ statefulset/db: deleted and created again; its volumes stay",
        ),
        (
            &[("data", "renamed")],
            "! unsafe
             + persistentvolumeclaim/renamed-db-0
             ! brings the data of the PVC data-db-0 to renamed-db-0
             ~ statefulset/db: deleted and created again; its volumes stay; its pods restart
             + job/migrate-#: runs again
             refused: unsafe-change",
        ),
        (
            &[("{data: {}}", "{data: {labels: {davit.subPath: 'false'}}}")],
            "! unsafe
             ! brings the data of the PVC data-db-0 to its root
             ~ statefulset/db: deleted and created again; its volumes stay; its pods restart
             + job/migrate-#: runs again
             refused: unsafe-change",
        ),
        (
            &[("    volumes: ['data:/d']\n", "")],
            "! unsafe
             - statefulset/db: replaced
             + deployment/db
             + job/migrate-#: runs again
             - service/db-pods: pruned
             refused: unsafe-change",
        ),
        (
            &[("{data: {}}", "{data: {labels: {davit.storageClass: other}}}")],
            "! unsafe
             ~ statefulset/db
             + job/migrate-#: runs again
             refused: unsafe-change",
        ),
    ];
    assert_all(table.map(|(edits, right)| (ready.after_edit(edits), right)));
}

#[test]
fn only_what_is_asked_for_and_what_follows_it_starts_again() {
    let ready = Recorded::named("ready");
    let (identity, state, (release, _)) = (&ready.identity, &ready.state(), &convert(&ready.compose, None).unwrap());
    let up = |service: &str, skips_dependencies, recreation| {
        let services = Vec::from_iter(service.split_whitespace().map(String::from));
        let options = UpOptions { services, skips_dependencies, recreation, ..UpOptions::default() };
        verdict(identity, state, plan_up(identity, state, release, &options, ""))
    };
    let down = |service: &str, removes_volumes| {
        let options = DownOptions { services: vec![service.into()], removes_volumes, ..DownOptions::default() };
        verdict(identity, state, down(identity, state, &options))
    };
    let named = Recreation { of_named: true, ..Recreation::default() };
    assert_all([
        (up("web", false, named), "~ deployment/web: its pods restart"),
        (up("db migrate", true, Recreation::default()), ""),
        (up("", false, Recreation { of_ended_jobs: true, ..Recreation::default() }), "+ job/migrate-#: runs again"),
        (down("web", true), "- deployment/web\n- service/web"),
        (
            down("db", true),
            "- statefulset/db
             - service/db
             - service/db-pods
             ! persistentvolumeclaim/data-db-0: deleted with its data
             refused: unsafe-change",
        ),
    ]);
}

#[test]
fn down_and_import_show_what_they_destroy_and_need_consent_for_it() {
    let ready = Recorded::named("ready");
    let (identity, state, (release, _)) = (&ready.identity, &ready.state(), &convert(&ready.compose, None).unwrap());
    let down = |removes_volumes| down(identity, state, &DownOptions { removes_volumes, ..DownOptions::default() });
    let volumes = Volumes { identity, release, state, helper_image: HELPER_IMAGE };
    let import = |replaces| {
        let claims = volumes.claims("data", None)?;
        volumes
            .import(&[Import { claims, bytes: Some(1), fingerprint: Text::default(), is_own_folder: false }], replaces)
    };
    let table = [
        (
            down(false),
            "- deployment/web
             - job/migrate-#
             - statefulset/db
             - networkpolicy/db.default
             - secret/web-env-#
             - service/db
             - service/db-pods
             - service/migrate
             - service/web",
        ),
        (
            down(true),
            "- deployment/web
             - job/migrate-#
             - statefulset/db
             - networkpolicy/db.default
             - secret/web-env-#
             - service/db
             - service/db-pods
             - service/migrate
             - service/web
             ! persistentvolumeclaim/data-db-0: deleted with its data
             refused: unsafe-change",
        ),
        (
            import(false),
            "~ persistentvolumeclaim/data-db-0: gets the imported data
             ~ statefulset/db: stops meanwhile, and starts again",
        ),
        (
            import(true),
            "~ persistentvolumeclaim/data-db-0: gets the imported data
             ~ statefulset/db: stops meanwhile, and starts again
             ! persistentvolumeclaim/data-db-0: its present data is deleted
             refused: unsafe-change",
        ),
        (volumes.export("data", None, false), "~ statefulset/db: stops meanwhile, and starts again"),
    ];
    assert_all(table.map(|(plan, right)| (verdict(identity, state, plan), right)));
}

#[test]
fn the_advice_of_down_deletes_only_what_that_run_has_kept() {
    let ready = Recorded::named("ready");
    for (services, command) in [(vec![], "down -v"), (vec!["db".into()], "down -v db")] {
        let plan = down(&ready.identity, &ready.state(), &DownOptions { services, ..DownOptions::default() });
        let line = plan.ok().unwrap().closing_notes[0].to_line();
        assert!(line.contains(&format!("`davit {command} -p shop -n ready` deletes them")), "{line}");
    }
}

#[test]
fn the_data_of_a_pod_is_copied_before_it_gets_a_claim_or_else_nothing_happens() {
    let (running, edit) = (Recorded::named("data-in-pod"), [("auto: false", "auto: true")]);
    let after_inspection = |found: PodData| {
        let mut state = running.state();
        for operation in running.plan_edit(&state, &edit).ok().unwrap().inspection.unwrap().operations() {
            let Operation::InspectPod(folder) = operation else { panic!("it does more than look") };
            state.inspected.pod_folders.insert(folder.clone(), found.clone());
        }
        verdict(&running.identity, &state, running.plan_edit(&state, &edit))
    };
    let refused = "! unsafe\n- deployment/app: replaced\n+ statefulset/app\n+ service/app-pods\nrefused: unsafe-change";
    let copied = "+ persistentvolumeclaim/app-data-#-app-0
        ~ persistentvolumeclaim/app-data-#-app-0: gets what `app` has in `/data`, if it has written anything
        - deployment/app: replaced
        + statefulset/app
        + service/app-pods";
    assert_all([
        (after_inspection(PodData::Saved(1)), copied),
        (after_inspection(PodData::Unwritten), "- deployment/app: replaced\n+ statefulset/app\n+ service/app-pods"),
        (after_inspection(PodData::Unreadable("no tar".into())), refused),
        (Recorded::named("data-in-crashed-pod").after_edit(&edit), refused),
    ]);
}

#[test]
fn what_the_release_987ca8a_has_deployed_stays_and_rolls_back() {
    let released = Recorded::named("released-987ca8a");
    let (identity, state) = (&released.identity, &released.state());
    assert_all([
        // The script that fills its volume has been corrected, and the names of Secrets have got a salt.
        (
            released.after_edit(&[]),
            "~ statefulset/db: its pods restart
             + networkpolicy/db.default
             + job/migrate-#: runs again
             ~ deployment/web: its pods restart
             ~ secret/web-env-#: takes the place of web-env-#",
        ),
        (verdict(identity, state, plan_rollback(identity, state, Some(2), &UpOptions::default())), ""),
        (
            verdict(identity, state, plan_rollback(identity, state, None, &UpOptions::default())),
            "~ deployment/web: its pods restart
             ~ secret/web-env-#: takes the place of web-env-#",
        ),
    ]);
}
