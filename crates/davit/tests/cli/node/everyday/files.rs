//! `cp`, where the image does not help.

use super::{project, script};
use crate::support::{Namespace, own_images};

const BARE: &str = r#"FROM busybox:local
RUN mkdir -p /out/own /out/roots && chown 7:7 /out/own && ln -s /own /out/link && cp /bin/busybox /out/sleep
FROM scratch
COPY --from=0 /out /
USER 7:7
CMD ["/sleep", "inf"]"#;

#[test]
#[ignore = "needs a node; run tools/test"]
fn an_image_without_tar_gets_tools_lent_as_far_as_the_namespace_allows() {
    let namespace = Namespace::create();
    let image = format!("{}/without-tar", own_images());
    let project = project(&format!("services: {{app: {{image: '{image}', stop_grace_period: 1s}}, init: {{image: '{image}', init: true, stop_grace_period: 1s}}}}"))
        .with("without-tar.Dockerfile", BARE);
    namespace.push_image(&project.folder.join("without-tar.Dockerfile"));
    namespace.up(&project, "");
    let sh = |line: &str| script(&namespace, &project, &format!("set -e; {line}"));
    let there_and_back = |service: &str, folder: &str| {
        format!("rm -rf back; $D cp odd {service}:{folder}; $D cp {service}:{folder}/odd back; diff -r odd back")
    };
    sh(r#"mkdir -p 'odd/-a b'; head -c 5M /dev/urandom >'odd/-a b/$(x) é'; echo >"odd/$(printf 'new\nline')""#)
        .succeeds();

    let run = sh("$D exec app /sleep soon");
    assert!(run.status == Some(1) && run.stderr.contains("invalid number 'soon'"), "{run:?}");
    sh("$D --message-format json exec -w /own app /sleep 0").message("cannot-start");

    let edit = namespace.user("editor", "--clusterrole=edit");
    let refusal = sh(&format!("$D --message-format json cp {edit} odd app:/own")).refuses("transfer-failed");
    assert!(refusal.to_string().contains("pods/ephemeralcontainers"), "{refusal}");
    sh(&there_and_back("init", "/roots")).succeeds();
    assert_eq!(
        namespace.field("pods -l app.kubernetes.io/name=init", ".items[0].spec.ephemeralContainers[*].name"),
        "davit-root-0"
    );

    namespace.sh(&format!("kubectl label namespace {} pod-security.kubernetes.io/enforce=baseline", namespace.name));
    sh(&there_and_back("app", "/link")).succeeds();
    let refusal = sh("$D --message-format json cp odd app:/roots").refuses("transfer-failed");
    assert!(refusal.to_string().contains("Permission denied"), "{refusal}");
}
