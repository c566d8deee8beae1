//! Namespaces with rules, and users with few permissions.

use super::up::project;
use crate::support::{Namespace, Project, real_image, registry, start_ingress};

/// What AWS documents for `AmazonEKSEditPolicy`, as far as davit uses these kinds. It has no Leases.
const EKS_EDITOR: &str = "apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: eks-edit}
rules:
  - apiGroups: ['', apps, batch, autoscaling, networking.k8s.io, policy]
    resources: [configmaps, secrets, services, serviceaccounts, persistentvolumeclaims, events, pods, pods/attach, pods/exec,
      pods/portforward, daemonsets, deployments, replicasets, statefulsets, cronjobs, jobs, horizontalpodautoscalers, ingresses,
      networkpolicies, poddisruptionbudgets]
    verbs: [get, list, watch, create, delete, patch, update]
  - {apiGroups: [''], resources: [limitranges, resourcequotas, namespaces, pods/log], verbs: [get, list, watch]}";

fn app(keys: &str) -> Project {
    project(&format!("services: {{app: {{<<: *box, {keys}}}}}\nvolumes: {{data: }}"))
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn a_release_that_cannot_start_stops_nothing() {
    let (namespace, hard) = (Namespace::create(), "cap_drop: [ALL], security_opt: [no-new-privileges]");
    namespace.sh(&format!("kubectl label namespace {} pod-security.kubernetes.io/enforce=restricted", namespace.name));
    namespace.sh("kubectl create quota memory --hard limits.memory=512Mi");
    namespace.apply("{apiVersion: v1, kind: LimitRange, metadata: {name: least}, spec: {limits: [{type: Container, min: {memory: 64Mi}, default: {memory: 64Mi}}]}}".replace("{apiV", "---\n{apiV").as_str());
    namespace.up(&app(&format!("user: '1000', mem_limit: 256m, {hard}")), "");
    let before = namespace.field("pods", ".items[*].metadata.uid");
    for (keys, code) in [
        ("user: '1000', mem_limit: 32m".into(), "limit-range"),
        ("user: '1000', mem_limit: 600m".into(), "quota-exceeded"),
        ("user: '1000', mem_limit: 256m, scale: 3".into(), "quota-exceeded"),
        ("user: '0'".into(), "pod-security"),
        (format!("user: '1000', image: {}/no-such-image:1", registry()), "image-not-pulled"),
    ] {
        let error = namespace.davit(&app(&format!("{keys}, {hard}")), "up -d").refuses(code);
        assert_eq!(error["service"], "app", "{error}");
    }
    assert_eq!(namespace.field("pods -l app.kubernetes.io/name", ".items[*].metadata.uid"), before);
    // The new pod fits only once the old one is gone.
    namespace.up(&app(&format!("user: '1000', mem_limit: 400m, {hard}")), "");
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn an_image_is_pulled_before_its_service_stops_and_may_be_on_the_nodes_alone() {
    let (namespace, redis) = (Namespace::create(), real_image("redis"));
    namespace.locking(&app(""), "up -d").succeeds().message("image-unknown");
    let before = namespace.names("pods");
    let mistyped = namespace.locking(&app("image: 'redis:mistyped'"), "up -d");
    mistyped.refuses("image-not-pulled");
    assert_eq!((namespace.names("pods"), mistyped.states("app")), (before, vec![]));

    let steps = namespace.locking(&app(&format!("image: '{redis}'")), "up -d").succeeds().stderr;
    assert!(steps.find("Pulling redis").is_some_and(|pull| Some(pull) < steps.find("starting")), "{steps}");
    namespace.locking(&app(""), "up -d --accept-changes").succeeds();
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn the_helpers_keep_to_the_rules_for_an_editor_of_eks_and_a_viewer_can_look() {
    let namespace = Namespace::create();
    namespace.apply(EKS_EDITOR);
    namespace.sh("kubectl create quota cpu --hard limits.cpu=2");
    // It answers with the status 422.
    namespace.apply(&format!(
        "apiVersion: v1
kind: LimitRange
metadata: {{name: least}}
spec: {{limits: [{{type: Container, min: {{memory: 64Mi}}, default: {{memory: 128Mi, cpu: 500m}}, defaultRequest: {{cpu: 10m}}}}]}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {{name: {0}}}
spec:
  matchConstraints: {{resourceRules: [{{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [pods]}}]}}
  validations: [{{expression: \"object.spec.containers.all(own, own.?securityContext.?runAsUser.orValue(1) != 0)\"}}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {{name: {0}}}
spec:
  policyName: {0}
  validationActions: [Deny]
  matchResources: {{namespaceSelector: {{matchLabels: {{kubernetes.io/metadata.name: {0}}}}}}}",
        namespace.name
    ));
    let (editor, viewer) =
        (namespace.user("editor", "--role=eks-edit"), namespace.user("viewer", "--clusterrole=view"));
    let project = app(
        "user: '1000', cap_drop: [ALL], volumes: ['data:/d'], command: [sh, -c, 'echo hello | tee /d/f; trap exit TERM; sleep inf & wait']",
    );
    let davit = |arguments: &str, user: &str| namespace.davit(&project, &format!("{arguments} {user}")).succeeds();
    davit("up -d", &editor);
    davit("volumes export data -o out/", &editor).message("owners-not-kept");
    assert_eq!(std::fs::read_to_string(project.folder.join("out/f")).unwrap(), "hello\n");
    let run = format!(
        "cd {}; $DAVIT run --rm --no-lock --helper-image busybox:local {editor} --entrypoint cat app /d/f",
        project.folder.display()
    );
    assert_eq!(namespace.sh(&run), "hello\n");
    for (command, words) in [("ps", "healthy"), ("logs", "hello"), ("volumes list", "data-app-0")] {
        assert!(davit(command, &viewer).stdout.contains(words), "{command}");
    }
    davit("down -v --yes", &editor);
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn a_route_that_no_controller_takes_up_is_named() {
    let namespace = Namespace::create();
    start_ingress();
    let exposed = |keys: &str| {
        app(&format!(
            "ports: ['80'], labels: {{davit.expose: {}.example, davit.expose.tls: 'false'}}, {keys}",
            namespace.name
        ))
    };
    let run = namespace.up(&exposed("x-davit: {ingress: {ingressClassName: absent}}"), "");
    assert!(run.message("route-not-accepted")["message"].to_string().contains("no IngressClass `absent`"));
    let run = namespace.up(&exposed("x-davit: {ingress: {ingressClassName: traefik}}"), "");
    assert_eq!(run.codes("warning"), ["host-not-in-dns"]);
    let run = namespace.up(&exposed("x-davit: {ingress: {ingressClassName: traefik}}"), "--untrusted");
    assert_eq!(run.codes("warning"), [""; 0]);
}
