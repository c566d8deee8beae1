//! A planted secret, and the commands that use a cluster or a registry.

use crate::support::{Dice, MARKER, Namespace, Planted, real_image};

#[test]
#[ignore = "needs a node; run tools/test"]
fn a_planted_secret_is_in_no_output_of_a_cluster_command_nor_in_the_lock() {
    let image = real_image("busybox");
    for seed in Dice::seeds(0..18) {
        let (namespace, planted) = (Namespace::without_pods(), Planted::new(seed, &image));
        let folder = planted.project.folder.display();
        let said = |calls: &str| {
            namespace.sh(&format!(
                "set -e; exec 2>&1; cd {folder}; d() {{ $DAVIT --helper-image busybox:local \"$@\"; }}; {calls}"
            ))
        };
        let mut all = said("d diff; d up --no-wait");
        for (generation, is_used) in [(2, true), (3, false)] {
            planted.rotate(&image, generation, is_used);
            let changes = said("d diff; d up --no-wait --accept-changes --message-format json");
            assert!(changes.contains("~ deployment/app"), "seed {seed}: {changes}");
            all += &changes;
            if planted.stays_in_secrets {
                all += &namespace.sh("kubectl get all,configmaps,events,networkpolicies -o yaml");
            }
        }
        all += &said(
            "d rollback 1 --no-wait --yes --accept-changes; d diff; d history; d ps -a; d ps -a --format json; d logs; d volumes list; d lock; cat davit.lock
             $DAVIT snapshots list; set -- $($DAVIT snapshots list | awk '/^configmap/ { print $1 }'); [ $# -lt 2 ] || $DAVIT snapshots diff $1 $2
             kubectl get secrets -o jsonpath='{..metadata}'; d stop; d down",
        );
        assert!(!all.contains(MARKER), "seed {seed}: {all}");
    }
}
