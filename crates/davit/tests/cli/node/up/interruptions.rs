//! Runs that meet, and runs that are cut short.

use super::boxes;
use crate::support::{Namespace, Project, Run};

/// Ends a run's lock at once, which would otherwise cost each kill ten seconds.
const EXPIRE_LOCK: &str = "kubectl delete configmap davit.shop --ignore-not-found";

fn shop(release: usize, is_at_root: bool) -> Project {
    Project::new(&boxes(&format!(
        "services:
  db: {{<<: *box, volumes: ['data:/d']}}
  migrate: {{image: 'busybox:local', command: [echo, '{release}'], depends_on: [db]}}
  web: {{<<: *box, environment: {{RELEASE: {release}}}, depends_on: {{migrate: {{condition: service_completed_successfully}}}}}}
volumes: {{data: {{labels: {{davit.subPath: '{}'}}}}}}",
        !is_at_root
    )))
}

/// Sends the signal once the run has printed so many lines, unless it has ended by then.
fn cut_short(namespace: &Namespace, project: &Project, signal: &str, lines: usize) -> Run {
    let up = namespace.davit_line(project, "up -d --accept-changes");
    let script = format!(
        "log=$(mktemp); {up} 2>$log & run=$!
         while [ $(wc -l <$log) -lt {lines} ] && ! grep -qE '\"(done|error)\"' $log; do sleep 0.02; done
         kill -{signal} $run 2>/dev/null; wait $run 2>/dev/null; status=$?; cat $log >&2; rm $log; exit $status"
    );
    namespace.try_sh(&script, "")
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn a_move_that_was_cut_short_must_be_finished_before_it_is_undone() {
    let (before, namespace) = (shop(0, false), Namespace::create());
    namespace.up(&before, "db");
    namespace.sh("kubectl exec db-0 -- sh -c 'echo kept >/d/row'");
    let project = shop(0, true);
    namespace.sh(&format!(
        "{} & run=$!; until kubectl get pods -o name | grep -q davit-copy; do kill -0 $run || exit 1; done; kill -KILL $run; {EXPIRE_LOCK}",
        namespace.davit_line(&project, "up -d db --accept-changes")
    ));
    namespace.davit(&before, "up -d db --accept-changes").refuses("unsafe-change");
    // Not even the pod is left to say that it has ended.
    namespace.sh("kubectl wait pods -l davit.dev/transfer --for jsonpath={.status.phase}=Succeeded --timeout 120s");
    namespace.davit(&project, "down").succeeds();
    namespace.up(&project, "db --accept-changes");
    assert_eq!(namespace.sh("kubectl exec db-0 -- cat /d/row"), "kept\n");
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn runs_take_turns_and_a_killed_one_holds_nothing_up() {
    let (namespace, first) = (Namespace::create(), shop(0, false));
    let stopped = cut_short(&namespace, &first, "TERM", 3);
    assert_eq!(
        (stopped.status, stopped.codes("error"), namespace.names("leases")),
        (Some(130), vec!["interrupted".into()], vec![])
    );
    assert_eq!(cut_short(&namespace, &first, "KILL", 3).status, Some(137));
    assert!(namespace.names("configmaps").contains(&"configmap/davit.shop".into()));

    let second = shop(1, false);
    let runs = std::thread::scope(|scope| {
        [&first, &second].map(|project| scope.spawn(|| namespace.up(project, ""))).map(|run| run.join().unwrap())
    });
    assert!(runs.iter().all(|run| run.stderr.contains("Waiting for another run")), "{runs:?}");
    let revisions = runs.each_ref().map(|run| run.messages().pop().unwrap()["revision"].as_u64().unwrap());
    let last = if revisions[0] > revisions[1] { &first } else { &second };
    assert_eq!(
        (revisions[0].abs_diff(revisions[1]), namespace.davit(last, "diff").succeeds().stdout),
        (1, String::new())
    );
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn a_ref_does_not_start_a_singleton_whose_data_is_on_its_way() {
    let shop = |volume: &str| {
        let singleton = "labels: {davit.singleton: 'true'}";
        Project::new(&boxes(&format!(
            "services: {{db: {{<<: *box, {singleton}, volumes: ['{volume}:/d']}}}}\nvolumes: {{{volume}: {{{singleton}}}}}"
        )))
    };
    let (namespace, renamed) = (Namespace::create(), shop("new"));
    namespace.up(&shop("old"), "");
    namespace.sh(&format!(
        "{} & run=$!; until kubectl get pods -o name | grep -q davit-copy; do kill -0 $run || exit 1; done; kill -KILL $run",
        namespace.davit_line(&renamed, "up -d --accept-changes")
    ));
    namespace.davit(&shop("old"), "up -d --ref a").refuses("singleton-differs");
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn a_rollback_that_is_repeated_goes_on_and_one_after_no_change_is_not_made() {
    let web = |release: u32| {
        // It is slow to stop, so that the signal comes before the rollback is over.
        let keys = "healthcheck: {test: '[ ! -e /sick ]', interval: 1s, retries: 1}, command: sleep inf, stop_grace_period: 8s";
        Project::new(&boxes(&format!("services: {{web: {{<<: *box, {keys}, environment: {{RELEASE: {release}}}}}}}")))
    };
    let (namespace, project) = (Namespace::create(), web(2));
    let release = || namespace.sh("kubectl exec deploy/web -- sh -c 'echo $RELEASE'");
    namespace.up(&web(1), "");
    namespace.up(&project, "");
    namespace.sh(
        "kubectl exec deploy/web -- touch /sick; kubectl wait pods --all --for condition=Ready=false --timeout 120s",
    );
    namespace.davit(&project, "up -d --rollback-on-failure").refuses("unhealthy");
    assert_eq!(release(), "2\n");
    namespace.sh(&format!(
        "{} & run=$!; until kubectl get secret davit.shop.v3; do kill -0 $run || exit 1; done; kill $run; wait $run; [ $? = 130 ]",
        namespace.davit_line(&project, "rollback")
    ));
    namespace.davit(&project, "rollback").succeeds();
    assert_eq!(release(), "1\n");
}
