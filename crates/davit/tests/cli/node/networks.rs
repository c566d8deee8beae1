//! Projects that join one network from different namespaces.

use davit_document::shell_word;

use super::up::boxes;
use crate::support::{Namespace, Project};

/// `server` is on the shared network, and `{server}-db` is not.
fn project(server: &str, network: &str, settings: &str) -> Project {
    Project::new(&boxes(&format!(
        "name: {server}
x-server: &server {{<<: *box, command: [sh, -c, 'httpd -h /etc; trap exit TERM; sleep inf & wait']}}
services: {{{server}: {{<<: *server, networks: [default, shared]}}, {server}-db: *server}}
networks: {{shared: {network}}}
x-davit: {{{settings}}}"
    )))
}

/// Asserts for each address whether it answers.
#[track_caller]
fn knock(namespace: &Namespace, service: &str, addresses: &[&str], right: &str) {
    let script = format!(
        "for at in {}; do timeout 2 nc $at 80 -e true 2>/dev/null && printf y || printf n; done",
        addresses.join(" ")
    );
    namespace.eventually(&format!(
        "found=$(kubectl exec deploy/{service} -- sh -c {}); echo $found; [ $found = {right} ]",
        shell_word(&script)
    ));
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn services_on_one_network_reach_each_other_by_name_and_nobody_else_gets_in() {
    let [first, second, third] = [(); 3].map(|()| Namespace::create());
    let (named, external) = (format!("{{name: {}}}", first.name), format!("{{name: {}, external: true}}", first.name));
    let (proxy, blog) = (project("proxy", &named, ""), project("blog", &external, ""));
    first.up(&proxy, "");
    second.up(&blog, "");
    let [address, hidden] =
        ["deploy/proxy", "deploy/proxy-db"].map(|pod| first.inside(pod, "hostname -i").trim().to_owned());
    knock(&second, "blog", &["proxy", "proxy-db", &hidden], "ynn");
    knock(&first, "proxy", &["blog"], "y");
    knock(&second, "blog-db", &["proxy", "blog"], "ny");
    for (namespace, project) in [(&first, &proxy), (&second, &blog)] {
        assert_eq!(namespace.davit(project, "diff").succeeds().stdout, "");
    }
    let rival = project("proxy", &external, "");
    third.davit(&rival, "up -d -p rival").refuses("name-claimed");
    assert_eq!(third.names("deployments,services"), [""; 0]);

    // With `edit` alone, both sides have to name each other.
    let editor = third.user("editor", "--clusterrole=edit");
    let run = third.up(&project("wiki", &external, ""), &editor);
    assert!(run.message("peers-unknown").to_string().contains("x-davit.networks"));
    third.up(&project("wiki", &external, &format!("networks: {{shared: {{{}: [proxy]}}}}", first.name)), &editor);
    knock(&third, "wiki", &[&address, "wiki-db"], "ny");
    first.up(&project("proxy", &named, &format!("networks: {{shared: {{{}: [wiki]}}}}", third.name)), "");
    knock(&third, "wiki", &["proxy"], "y");
    knock(&first, "proxy", &["wiki"], "y");
    knock(&second, "blog", &[&address, "blog-db"], "ny");
    for namespace in [&first, &second] {
        assert_eq!(namespace.names("services,networkpolicies -l davit.dev/shared-network=link"), [""; 0]);
    }
}
