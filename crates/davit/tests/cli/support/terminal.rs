//! Runs a program as a person at a terminal would.

use davit_document::shell_word;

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

/// The line of shell that runs `command` and prints its screen. It types `answer` once a question stands there.
pub fn at_a_terminal(answer: &str, command: &str) -> String {
    format!("python3 -c {} '{answer}' {command}", shell_word(AT_A_TERMINAL))
}
