//! Runs that meet, and runs that are cut short.

use super::boxes;
use crate::support::{Dice, Namespace, Project, Run};

const EDITS: usize = 5;
/// Ends a run's lock at once, which would otherwise cost each kill ten seconds.
const EXPIRE_LOCK: &str = "kubectl delete lease --all";

#[derive(Clone, Default)]
struct Shop {
    /// Each name gets this number, since a claim's name cannot be used twice.
    service: usize,
    volume: usize,
    is_at_root: bool,
    release: usize,
    has_cache: bool,
    has_address: bool,
}

impl Shop {
    fn project(&self) -> Project {
        let Shop { service, volume, is_at_root, release, .. } = self;
        let (cache, expose) =
            (if self.has_cache { "cache: *box" } else { "" }, if self.has_address { "80" } else { "" });
        Project::new(&boxes(&format!(
            "services:
  db{service}: {{<<: *box, volumes: ['data{volume}:/d']}}
  migrate: {{image: 'busybox:local', command: [echo, '{release}'], depends_on: [db{service}]}}
  web: {{<<: *box, expose: [{expose}], environment: {{RELEASE: {release}}}, depends_on: {{migrate: {{condition: service_completed_successfully}}}}}}
  {cache}
volumes: {{data{volume}: {{labels: {{davit.subPath: '{}'}}}}}}",
            !is_at_root
        )))
    }

    fn edit(&mut self, dice: &mut Dice) {
        match dice.roll(6) {
            0 => self.service += 1,
            1 => self.volume += 1,
            2 => self.is_at_root ^= true,
            3 => self.release += 1,
            4 => self.has_cache ^= true,
            _ => self.has_address ^= true,
        }
    }
}

/// Sends the signal once the run has printed so many lines and a moment more has passed, unless it has ended by then.
fn cut_short(namespace: &Namespace, project: &Project, signal: &str, lines: usize, milliseconds: usize) -> Run {
    let up = namespace.davit_line(project, "up -d --accept-changes");
    let script = format!(
        "log=$(mktemp); {up} 2>$log & run=$!
         while [ $(wc -l <$log) -lt {lines} ] && ! grep -qE '\"(done|error)\"' $log; do sleep 0.02; done
         sleep {}; kill -{signal} $run 2>/dev/null; wait $run 2>/dev/null; status=$?; cat $log >&2; rm $log; exit $status",
        milliseconds as f64 / 1000.0
    );
    namespace.try_sh(&script, "")
}

/// What is wanted of each object, without what differs between two namespaces or stays for a rollback.
fn state(namespace: &Namespace) -> String {
    let specs = "jsonpath={range .items[*]}{.kind}/{.metadata.name} {.metadata.labels} {.spec.replicas} {.spec.template} {.spec.ports}{\"\\n\"}{end}";
    namespace.sh(&format!("kubectl get deployments,statefulsets,services,leases -o '{specs}'; kubectl get pods -l davit.dev/transfer -o name"))
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn random_edits_with_kills_lose_no_byte_and_end_as_a_clean_run() {
    for seed in Dice::seeds(0..1) {
        let (mut dice, mut shop, namespace) = (Dice::new(seed), Shop::default(), Namespace::create());
        let inside = |shop: &Shop, script: &str| {
            namespace.sh(&format!("kubectl exec db{}-0 -- sh -c 'cd /d; {script}'", shop.service))
        };
        let sums = "find . -type f ! -name \".davit-*\" | sort | xargs md5sum";
        namespace.up(&shop.project(), "");
        for round in 0..EDITS {
            let written = inside(&shop, &format!("mkdir -p data; head -c 3000000 /dev/urandom >data/{round}; {sums}"));
            (0..2).for_each(|_| shop.edit(&mut dice));
            let project = shop.project();
            for _ in 0..3 {
                let run = cut_short(&namespace, &project, "KILL", 1 + dice.roll(6), dice.roll(40).pow(2));
                assert!(matches!(run.status, Some(0 | 137)), "seed {seed}, round {round}: {run:?}");
                namespace.sh(EXPIRE_LOCK);
            }
            namespace.up(&project, "--accept-changes");
            assert_eq!(inside(&shop, sums), written, "seed {seed}, round {round}");
            assert_eq!(namespace.davit(&project, "diff").succeeds().stdout, "", "seed {seed}, round {round}");
        }
        let clean = Namespace::create();
        clean.up(&shop.project(), "");
        assert_eq!(state(&namespace), state(&clean), "seed {seed}");
    }
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn a_move_that_was_cut_short_must_be_finished_before_it_is_undone() {
    let (before, namespace) = (Shop::default(), Namespace::create());
    let after = Shop { is_at_root: true, ..before.clone() };
    namespace.up(&before.project(), "db0");
    namespace.sh("kubectl exec db0-0 -- sh -c 'echo kept >/d/row'");
    let project = after.project();
    namespace.sh(&format!(
        "{} & run=$!; until kubectl get pods -o name | grep -q davit-copy; do kill -0 $run || exit 1; done; kill -KILL $run; {EXPIRE_LOCK}",
        namespace.davit_line(&project, "up -d db0 --accept-changes")
    ));
    namespace.davit(&before.project(), "up -d db0 --accept-changes").refuses("unsafe-change");
    // Not even the pod is left to say that it has ended.
    namespace.sh("kubectl wait pods -l davit.dev/transfer --for jsonpath={.status.phase}=Succeeded --timeout 120s");
    namespace.davit(&project, "down").succeeds();
    namespace.up(&project, "db0 --accept-changes");
    assert_eq!(namespace.sh("kubectl exec db0-0 -- cat /d/row"), "kept\n");
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn runs_take_turns_and_a_killed_one_holds_nothing_up() {
    let (namespace, first) = (Namespace::create(), Shop::default().project());
    let stopped = cut_short(&namespace, &first, "TERM", 3, 0);
    assert_eq!(
        (stopped.status, stopped.codes("error"), namespace.names("leases")),
        (Some(130), vec!["interrupted".into()], vec![])
    );
    assert_eq!(cut_short(&namespace, &first, "KILL", 3, 0).status, Some(137));
    assert_eq!(namespace.names("leases"), ["lease/davit.shop"]);

    let second = Shop { release: 1, ..Shop::default() }.project();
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
        let check = "healthcheck: {test: '[ ! -e /sick ]', interval: 1s, retries: 1}";
        Project::new(&boxes(&format!("services: {{web: {{<<: *box, {check}, environment: {{RELEASE: {release}}}}}}}")))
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
