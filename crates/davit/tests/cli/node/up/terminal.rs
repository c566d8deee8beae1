//! What a person at a terminal sees and is asked.

use super::with_volume;
use crate::support::{Namespace, Project, Run, at_a_terminal};

#[test]
#[ignore = "needs a node; run tools/test"]
fn rows_are_redrawn_and_questions_are_asked() {
    let (namespace, project) = (Namespace::create(), Project::new(&with_volume("db", "data", "")));
    let typed = |answer: &str, arguments: &str| -> Run {
        let line = at_a_terminal(answer, &format!("$DAVIT {arguments} --no-lock"));
        namespace.try_sh(&format!("cd {}; {line}", project.folder.display()), "")
    };
    let screen = typed("", "up -d").succeeds().stdout;
    assert!(screen.starts_with("Context own, namespace test-"), "{screen}");
    assert!(
        ["⠙", "Starting", "\x1b[2K", "✔", "Healthy", "Revision 1 is ready"].iter().all(|part| screen.contains(part)),
        "{screen}"
    );

    for (answer, status, claims) in [("\n", 1, 1), ("\x03", 130, 1), ("y\n", 0, 0)] {
        let run = typed(answer, "down -v");
        assert!(run.stdout.contains("persistentvolumeclaim/data-db-0 (1Gi)"), "{run:?}");
        assert_eq!(
            (run.status, namespace.names("pvc").len(), namespace.names("statefulsets").len()),
            (Some(status), claims, claims)
        );
    }
}
