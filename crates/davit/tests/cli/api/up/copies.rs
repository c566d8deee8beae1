//! A copy of an application must not take the requests of another.

use super::{apply, try_apply};
use crate::support::{Namespace, Project, text};

#[test]
#[ignore = "needs an API server; run tools/test"]
fn a_host_that_is_in_use_stops_a_copy_and_one_that_may_be_is_asked_about() {
    let (live, other) = (Namespace::without_pods(), Namespace::without_pods());
    let compose = |path: &str| {
        let name = &live.name;
        format!(
            "x-davit: {{namespace: {name}}}\nservices: {{web: {{image: web, ports: ['80'], labels: {{davit.expose: {name}.example.com{path}}}}}}}"
        )
    };
    apply(&live, &compose(""), "");
    let elsewhere = format!("-n {}", other.name);
    let refusal = try_apply(&other, &compose(""), &format!("{elsewhere} --yes")).refuses("host-in-use");
    assert!(text(&refusal["places"][0]["label"]).contains(&format!("`{}`", live.name)), "{refusal}");

    let editor = other.user("editor", "--clusterrole=edit");
    let question = try_apply(&other, &compose(""), &format!("{elsewhere} {editor}")).refuses("host-in-use");
    assert!(text(&question["message"]).contains("may not look"), "{question}");
    assert_eq!(other.names("ingresses,deployments"), [""; 0]);
    other.up(&Project::new(&compose("/shop")), &format!("--no-wait {elsewhere}"));
}
