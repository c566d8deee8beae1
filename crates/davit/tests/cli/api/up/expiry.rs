//! `up --expires` and `down --expired`.

use crate::support::{Namespace, Project};

#[test]
#[ignore = "needs an API server; run tools/test"]
fn only_previews_whose_time_is_over_are_removed_and_never_a_main_copy() {
    let [main, own, unmarked, kept] = [(); 4].map(|()| Namespace::without_pods());
    let project = Project::new(&format!(
        "name: {}\nservices: {{db: {{image: db, volumes: ['data:/data']}}}}\nvolumes: {{data: }}",
        main.name
    ));
    let up = |flags: &str| main.davit(&project, &format!("up --no-wait {flags}"));
    let within = |namespace: &Namespace, flags: &str| up(&format!("-n {} {flags}", namespace.name));
    up("--expires 0s").refuses("not-a-preview");
    within(&main, "--expires 0s").refuses("not-a-preview");
    within(&unmarked, "").succeeds();
    within(&unmarked, "--expires 0s").refuses("not-a-preview");
    for run in [up(""), up("--ref over --expires 0s"), up("--ref later --expires 3d"), within(&own, "--expires 0s")] {
        run.succeeds();
    }
    // Without a ref, each run has to say again that it is a preview.
    within(&kept, "--expires 0s").succeeds();
    within(&kept, "").succeeds();
    up("--ref over").succeeds();
    main.eventually("[ $(kubectl get pvc -o name | wc -l) = 3 ]");
    own.eventually("kubectl get pvc data-db-0");
    main.davit(&project, &format!("down -n {}", own.name)).succeeds();

    let listed = main.davit(&project, &format!("ls -a -p {}", main.name)).succeeds().stdout;
    assert!(listed.matches("expired").count() == 2 && listed.contains("in 2d"), "{listed}");
    assert!(main.davit(&project, "down --expired --dry-run").succeeds().stdout.contains("deleted with its data"));
    main.davit(&project, "down --expired").succeeds();
    assert_eq!(main.names("statefulsets"), ["statefulset/db", "statefulset/db-later"]);
    assert_eq!((main.names("pvc").len(), own.names("pvc,statefulsets")), (2, vec![]));
    assert_eq!([&unmarked, &kept].map(|namespace| namespace.names("statefulsets").len()), [1, 1]);
    assert!(!main.davit(&project, &format!("ls -a -p {}", main.name)).succeeds().stdout.contains("expired"));
}
