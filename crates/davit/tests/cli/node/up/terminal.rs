//! What a person at a terminal sees and is asked.

use davit_document::shell_word;

use super::with_volume;
use crate::support::{Namespace, Project, Run};

/// Types the answer once a question stands on the screen.
const AT_A_TERMINAL: &str = r#"
import os, pty, sys, termios
pid, terminal = pty.fork()
if pid == 0:
    termios.tcsetwinsize(0, (24, 100))
    os.execvpe(sys.argv[2], sys.argv[2:], {**os.environ, "TERM": "xterm"})
screen = b""
try:
    while piece := os.read(terminal, 4096):
        screen += piece
        if screen.endswith(b"[y/N] "):
            os.write(terminal, sys.argv[1].encode())
except OSError:
    pass
sys.stdout.buffer.write(screen)
sys.exit(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
"#;

#[test]
#[ignore = "needs a node; run tools/test"]
fn rows_are_redrawn_and_questions_are_asked() {
    let (namespace, project) = (Namespace::create(), Project::new(&with_volume("db", "data", "")));
    let typed = |answer: &str, arguments: &str| -> Run {
        let (folder, script) = (project.folder.display(), shell_word(AT_A_TERMINAL));
        namespace.try_sh(&format!("cd {folder}; python3 -c {script} '{answer}' $DAVIT {arguments} --no-lock"), "")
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
