//! What `diff` shows.

use super::{apply, diff};
use crate::support::{Namespace, Project};

fn shop(tag: &str, password: &str, port: &str, more: &str) -> String {
    format!(
        "services:
  web: {{image: 'web:{tag}', environment: {{DB_PASSWORD: {password}, SAME: a}}, configs: [site]}}
  cache: {{image: redis, command: [redis-server, --requirepass, {password}-2], expose: [{port}]}}
  seed: {{image: 'web:{tag}', labels: {{davit.kind: job}}}}
  {more}
configs: {{site: {{content: \"one\\ntag {tag}\\nlogin {password}\\n\"}}}}"
    )
}

#[test]
#[ignore = "needs an API server; run tools/test"]
fn it_shows_each_change_and_no_secret_and_writes_nothing() {
    let namespace = Namespace::without_pods();
    let (before, after) = (shop("1", "old-word", "", "gone: {image: gone}"), shop("2", "new-word", "6379", ""));
    apply(&namespace, &before, "");
    let status = |compose: &str| namespace.davit(&Project::new(compose), "diff --exit-code").status;
    let generations = || {
        namespace.field("deployments,jobs", ".items[*].metadata.generation")
            + &namespace.field("services,secrets,configmaps,leases", ".items[*].metadata.resourceVersion")
    };
    let (written, text) = (generations(), diff(&namespace, &after, ""));
    for part in [
        "~ deployment/web: its pods restart\n",
        "    spec.template.spec.containers[web].image: \"web:1\" -> \"web:2\"\n",
        "    spec.template.spec.containers[cache].args[2]: **** -> ****\n",
        ": takes the place of site-",
        "    -tag 1\n    -login ****\n    +tag 2\n",
        "    DB_PASSWORD: changed\n",
        "~ service/cache: deleted and created again\n",
        ": runs\n",
        "- deployment/gone: pruned\n",
    ] {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
    assert!(!text.contains("-word") && !text.contains("SAME") && !text.contains("service/web"), "{text}");
    assert_eq!((status(&before), status(&after), generations()), (Some(0), Some(3), written));

    // Making a Service again needs no consent.
    apply(&namespace, &after, "");
    assert_ne!(namespace.field("service/cache", ".spec.clusterIP"), "None");
    assert_eq!(status(&after), Some(0));
}

#[test]
#[ignore = "needs an API server; run tools/test"]
fn a_password_in_a_health_check_is_masked_on_both_sides() {
    let checks = |password: &str| {
        let tests = [
            "redis-cli -a X ping",
            "[CMD, redis-cli, -a, X, ping]",
            "mysqladmin ping -pX",
            "[CMD, sqlcmd, -S, localhost, -P, X]",
            "'curl -u admin:X localhost'",
        ];
        let service = |(number, test): (usize, &&str)| {
            format!("  s{number}: {{image: a, healthcheck: {{test: {}}}}}\n", test.replace('X', password))
        };
        format!("services:\n{}", String::from_iter(tests.iter().enumerate().map(service)))
    };
    let namespace = Namespace::without_pods();
    apply(&namespace, &checks("oldword"), "");
    let text = diff(&namespace, &checks("newword"), "");
    assert!(!text.contains("word") && text.matches("its pods restart").count() == 5 && text.contains("****"), "{text}");
}
