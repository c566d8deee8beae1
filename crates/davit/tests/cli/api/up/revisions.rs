//! What a revision holds, and for how long.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::{WEB, apply, diff};
use crate::support::{Dice, Namespace, Project};

fn release(number: usize) -> String {
    format!("services: {{web: {{image: web, environment: {{RELEASE: {number}}}}}}}")
}

#[test]
#[ignore = "needs an API server; run tools/test"]
fn ten_revisions_stay_with_their_snapshots() {
    let namespace = Namespace::without_pods();
    for number in [1, 1].into_iter().chain(2..=12) {
        apply(&namespace, &release(number), "");
    }
    let table = namespace.davit(&Project::empty(), "history -p shop").succeeds().stdout;
    let numbers = Vec::from_iter(table.lines().map(|line| line.split(' ').next().unwrap()));
    assert_eq!(numbers.join(" "), "REVISION 3 4 5 6 7 8 9 10 11 12");
    assert_eq!(namespace.names("secrets -l davit.dev/hash-of").len(), 10);

    // It needs a Compose file only for the name.
    let broken = Project::new("services: {web: {image: '${TAG:?}'}}");
    namespace.davit(&broken, "rollback 2").refuses("revision-missing");
    namespace.davit(&broken, "rollback").refuses("revision-missing");
    namespace.davit(&broken, "rollback 3 --no-wait").succeeds();
    assert_eq!(diff(&namespace, &release(3), ""), "");
    namespace.davit(&Project::new("name: ${NAME:?}shop\nservices: {}"), "rollback 4").refuses("variable-required");
}

#[test]
#[ignore = "needs an API server; run tools/test"]
fn a_revision_of_some_services_holds_the_others_as_they_were() {
    let namespace = Namespace::without_pods();
    let shop =
        |web: u32, cache: u32| format!("services: {{web: {{image: 'web:{web}'}}, cache: {{image: 'cache:{cache}'}}}}");
    apply(&namespace, &shop(1, 1), "");
    apply(&namespace, &shop(2, 2), "web");
    apply(&namespace, &shop(3, 3), "");
    namespace.davit(&Project::new(WEB), "rollback 2 --no-wait").succeeds();
    assert_eq!(diff(&namespace, &shop(2, 1), ""), "");
}

#[test]
#[ignore = "needs an API server; run tools/test"]
fn a_revision_may_be_larger_than_a_secret() {
    let (namespace, mut dice) = (Namespace::without_pods(), Dice::new(1));
    let mut noise =
        || BASE64_STANDARD.encode(Vec::from_iter((0..150_000).flat_map(|_| (dice.roll(1 << 32) as u32).to_be_bytes())));
    let compose = "services: {web: {image: web, configs: [a, b]}}\nconfigs: {a: {file: a}, b: {file: b}}";
    let project = Project::new(compose).with("a", noise()).with("b", noise());
    namespace.up(&project, "--no-wait");
    apply(&namespace, WEB, "");
    namespace.sh("kubectl delete configmaps -l davit.dev/project");
    namespace.davit(&project, "rollback 1 --no-wait").succeeds();
    assert_eq!(namespace.davit(&project, "diff").succeeds().stdout, "");
    namespace.sh("kubectl delete secret davit.shop.v1-1");
    namespace.davit(&project, "rollback 1 --no-wait").refuses("revision-unreadable");
}

#[test]
#[ignore = "needs an API server; run tools/test"]
fn leaving_services_out_writes_nothing() {
    let namespace = Namespace::without_pods();
    let compose =
        "services: {web: {image: web}, db: {image: db, profiles: [db], volumes: ['data:/d']}}\nvolumes: {data: }";
    apply(&namespace, compose, "--profile db");
    namespace.eventually("kubectl get pvc/data-db-0");
    apply(&namespace, compose, "--profile db");
    let marks = || {
        namespace.field("pvc,secrets", ".items[*].metadata.annotations.davit\\.dev/mounted-by")
            + &namespace.names("secrets").concat()
    };
    let before = marks();
    for arguments in ["", "web --profile db", "db"] {
        apply(&namespace, compose, arguments);
        assert_eq!(marks(), before, "{arguments}");
    }
}
