//! The scripts that work on a volume's data, under the real busybox, with each program that they call going wrong in turn.
//! Whatever fails, the old or the new data is whole, and the exit code is true.

mod backups;
mod pod;

use self::pod::{Fault, Files, Outcome, Pod};
use crate::support::repository_file;

fn with_common_part(path: &str) -> String {
    repository_file("crates/davit-object/src/helper/files.sh") + &repository_file(path)
}

fn helper() -> String {
    with_common_part("crates/davit-volume/src/helper.sh")
}

fn files_of(word: &str) -> Files {
    Pod::with(&[("volume/x", word)]).files("volume/x")
}

/// Runs the script on a new pod without a fault, and then once with each. `check` gets them all.
fn with_each_fault(
    new_pod: impl Fn() -> Pod,
    script: &str,
    arguments: &[&str],
    check: impl Fn(&Pod, &Outcome, &Fault),
) {
    let try_with = |fault: &Fault| {
        let pod = new_pod();
        let outcome = pod.run(script, arguments, fault);
        check(&pod, &outcome, fault);
        outcome
    };
    let faults = try_with(&Fault::default()).faults;
    assert!(faults.iter().filter(|fault| !try_with(fault).succeeded).count() > 0, "no fault had any effect");
}

/// A volume with old data in `folder`, and an archive of new data as the input.
fn before_import(folder: &str) -> Pod {
    let pod = Pod::with(&[(&format!("volume/{folder}"), "old"), ("source", "new")]);
    pod.sh("chmod u+w source/closed; tar cf input -C source .", &[]);
    pod
}

#[test]
#[ignore = "needs busybox; run tools/test"]
fn staging_never_touches_the_data_and_says_whether_the_new_is_whole() {
    let (script, old, new) = (helper(), files_of("old"), files_of("new"));
    for (folder, packing) in [("data", ""), ("", ""), ("data", "gzip")] {
        let packed = || {
            let pod = before_import(folder);
            pod.sh(r#"[ -z "$1" ] || { gzip input; mv input.gz input; }"#, &[packing]);
            pod
        };
        with_each_fault(packed, &script, &["stage", folder, "0:0", packing], |pod, outcome, fault| {
            assert!(!outcome.succeeded || pod.files("volume/.davit-import") == new, "{fault:?}");
            pod.run(&script, &["mend", folder], &Fault::default());
            assert!(
                pod.files(&format!("volume/{folder}")) == old && pod.files("volume").len() == old.len(),
                "{fault:?}"
            );
        });
    }
}

#[test]
#[ignore = "needs busybox; run tools/test"]
fn after_a_swap_and_its_mending_the_old_or_the_new_data_is_whole() {
    let (script, old, new) = (helper(), files_of("old"), files_of("new"));
    for folder in ["data", ""] {
        let staged = || {
            let pod = before_import(folder);
            pod.run(&script, &["stage", folder, "0:0"], &Fault::default());
            pod
        };
        let is_whole = |pod: &Pod| [&old, &new].contains(&&pod.files(&format!("volume/{folder}")));
        with_each_fault(staged, &script, &["swap", folder], |pod, swap, fault| {
            let has_new_data = || pod.files(&format!("volume/{folder}")) == new;
            pod.run(&script, &["mend", folder], &Fault::default());
            assert!(
                is_whole(pod) && pod.files("volume").len() == old.len() && (has_new_data() || !swap.succeeded),
                "{fault:?}"
            );
        });
        // The mending can go wrong too, after a swap that has moved only some of the old or of the new files.
        let moves = staged().run(&script, &["swap", folder], &Fault::default()).faults;
        for first in
            moves.iter().filter(|fault| fault.how == "halfway" && (fault.program == "mv" || fault.program == "find"))
        {
            let cut_short = || {
                let pod = staged();
                pod.run(&script, &["swap", folder], first);
                pod
            };
            if is_whole(&cut_short()) {
                continue;
            }
            with_each_fault(cut_short, &script, &["mend", folder], |pod, mend, fault| {
                assert!(is_whole(pod) || !mend.succeeded, "{first:?}, {fault:?}");
                pod.run(&script, &["mend", folder], &Fault::default());
                assert!(is_whole(pod), "{first:?}, {fault:?}");
            });
        }
    }
}

#[test]
#[ignore = "needs busybox; run tools/test"]
fn what_reads_a_volume_fails_or_gives_the_right_answer() {
    let script = helper();
    for folder in ["data", ""] {
        let pod = Pod::with(&[(&format!("volume/{folder}"), "old")]);
        for arguments in [
            &["export", folder][..],
            &["export", folder, "gzip"],
            &["first-file", folder],
            &["stamp", folder, folder, "any"],
            &["free", folder],
        ] {
            let right = pod.run(&script, arguments, &Fault::default());
            for fault in &right.faults {
                let outcome = pod.run(&script, arguments, fault);
                let is_right =
                    if arguments[0] == "free" { outcome.stdout.len() > 2 } else { outcome.stdout == right.stdout };
                assert!(is_right || !outcome.succeeded, "{arguments:?} with {fault:?}");
            }
        }
        assert!(pod.files(&format!("volume/{folder}")) == files_of("old"));
    }
}

#[test]
#[ignore = "needs busybox; run tools/test"]
fn a_transfer_that_has_failed_is_finished_by_the_next() {
    let (script, data) = (with_common_part("crates/davit-changes/src/transfer.sh"), files_of("old"));
    for (from, to, action) in [
        ("old/data", "new/data", &["copy", "data", "data"][..]),
        ("old", "new/data", &["copy", "", "data"]),
        ("old/data", "new", &["copy", "data", ""]),
        ("old", "old/data", &["move-in"]),
        ("old/data", "old", &["move-out"]),
    ] {
        with_each_fault(
            || Pod::with(&[(from, "old")]),
            &script,
            &[&["run"], action].concat(),
            |pod, outcome, fault| {
                assert!(!outcome.succeeded || pod.files(to) == data, "{action:?} with {fault:?}");
                pod.run(&script, &[&["resume"], action].concat(), &Fault::default());
                assert!(pod.files(to) == data && pod.files(&to[..3]).len() == data.len(), "{action:?} with {fault:?}");
                assert!(action[0] != "copy" || pod.files(from) == data, "{action:?} with {fault:?}");
            },
        );
    }
}

#[test]
#[ignore = "needs busybox; run tools/test"]
fn a_volume_gets_all_files_of_the_image_and_never_loses_its_own() {
    let (script, image) = (repository_file("crates/davit-convert/src/build/fill.sh"), files_of("image"));
    for (when, folder) in [("new", "data"), ("empty", "data"), ("empty", "")] {
        let (arguments, place) = ([when, "../image", folder, "0:0"], format!("volume/{folder}"));
        with_each_fault(
            || Pod::with(&[("image", "image")]),
            &script,
            &arguments,
            |pod, outcome, fault| {
                assert!(!outcome.succeeded || pod.files(&place) == image, "{arguments:?} with {fault:?}");
                pod.run(&script, &arguments, &Fault::default());
                assert!(pod.files(&place) == image, "{arguments:?} with {fault:?}");
            },
        );
        with_each_fault(
            || Pod::with(&[("image", "image"), (&place, "own")]),
            &script,
            &arguments,
            |pod, _, fault| {
                assert!(pod.files(&place) == files_of("own"), "{arguments:?} with {fault:?}");
            },
        );
    }
}

#[test]
#[ignore = "needs busybox; run tools/test"]
fn a_merge_replaces_only_the_named_files_and_each_whole() {
    let (script, old, new) = (helper(), files_of("old"), files_of("new"));
    let named = ["-dash", "data/c", "only new/d"];
    let staged = || {
        let pod = before_import("data");
        pod.run(&script, &["stage", "data", "0:0"], &Fault::default());
        pod.sh(r#"printf '%s\0' "$@" >input"#, &named);
        pod
    };
    with_each_fault(staged, &script, &["merge", "data"], |pod, outcome, fault| {
        let found = pod.files("volume/data");
        for path in old.keys().map(String::as_str).chain(named) {
            let (is_old, is_new) = (found.get(path) == old.get(path), found.get(path) == new.get(path));
            assert!(
                if named.contains(&path) { is_new || (is_old && !outcome.succeeded) } else { is_old },
                "{path} with {fault:?}"
            );
        }
    });
}

#[test]
#[ignore = "needs busybox; run tools/test"]
fn a_writable_file_follows_the_project_whole_and_never_loses_what_the_program_wrote() {
    let script = repository_file("crates/davit-convert/src/build/follow.sh");
    for (present, right) in [("first", "second"), ("own", "own")] {
        let before = || {
            let pod = Pod::with(&[("project", "second"), ("last", "first"), ("volume/data", present)]);
            pod.sh("cp last/a volume/data/.davit-last", &[]);
            pod
        };
        with_each_fault(before, &script, &["a", "0:0"], |pod, _, fault| {
            assert!(
                [present, right].iter().any(|word| pod.files("volume/data")["a"] == files_of(word)["a"]),
                "{fault:?}"
            );
            pod.run(&script, &["a", "0:0"], &Fault::default());
            assert!(pod.files("volume/data")["a"] == files_of(right)["a"], "{fault:?}");
        });
    }
}
