//! The test cluster enforces NetworkPolicies as Kubernetes' documentation describes them.

use crate::support::Namespace;

fn pod(name: &str, role: &str, node: &str) -> String {
    format!(
        "---
apiVersion: v1
kind: Pod
metadata: {{name: {name}, labels: {{role: {role}}}}}
spec:
  nodeName: {node}
  terminationGracePeriodSeconds: 0
  containers:
    - name: c
      image: busybox:local
      command: [sh, -c, 'httpd -p 80; httpd -p 81; sleep inf']
      ports: [{{name: second, containerPort: 81}}]
"
    )
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn the_test_cluster_enforces_each_kind_of_rule() {
    let (home, abroad) = (Namespace::create(), Namespace::create());
    home.apply(&[pod("db", "db", "node2"), pod("near", "client", "node2"), pod("far", "other", "node3")].concat());
    abroad.apply(&pod("guest", "client", "node"));
    let address = |name: &str| home.inside(name, "hostname -i").trim().to_owned();
    let (db, far) = (address("db"), address("far"));
    let of_abroad = format!("namespaceSelector: {{matchLabels: {{kubernetes.io/metadata.name: {}}}}}", abroad.name);
    let (of_db, clients) = ("podSelector: {matchLabels: {role: db}}", "podSelector: {matchLabels: {role: client}}");
    // Who reaches port 80 of `db`, and then its port 81.
    for (specs, right) in [
        (vec!["podSelector: {}".into()], " | "),
        (vec![format!("{of_db}, ingress: [{{from: [{{{clients}}}]}}]")], "near | near"),
        (
            vec![format!("{of_db}, ingress: [{{from: [{{{of_abroad}, {clients}}}], ports: [{{port: second}}]}}]")],
            " | guest",
        ),
        (
            vec![format!(
                "{of_db}, ingress: [{{from: [{{{of_abroad}}}, {{{clients}}}], ports: [{{port: 79, endPort: 80}}]}}]"
            )],
            "near guest | ",
        ),
        (
            vec![format!("{of_db}, ingress: [{{from: [{{ipBlock: {{cidr: 10.244.0.0/16, except: [{far}/32]}}}}]}}]")],
            "near guest | near guest",
        ),
        (vec!["podSelector: {}".into(), format!("{of_db}, ingress: [{{ports: [{{port: 81}}]}}]")], " | near far guest"),
        (
            vec![format!("{clients}, policyTypes: [Egress], egress: [{{to: [{{{of_db}}}], ports: [{{port: 80}}]}}]")],
            "near far guest | far guest",
        ),
    ] {
        home.sh("kubectl delete networkpolicies --all");
        for (number, spec) in specs.iter().enumerate() {
            home.apply(&format!("---\n{{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {{name: p{number}}}, spec: {{{spec}}}}}"));
        }
        home.eventually(&format!(
            r#"reaches() {{ kubectl exec -n $1 $2 -- timeout 2 nc {db} $3 -e true >/dev/null 2>&1 && echo $2; }}
               who() {{ echo $(reaches {0} near $1; reaches {0} far $1; reaches {1} guest $1); }}
               found="$(who 80) | $(who 81)"; echo "$found"; [ "$found" = "{right}" ]"#,
            home.name, abroad.name
        ));
    }
}
