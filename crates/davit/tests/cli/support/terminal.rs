//! Runs a program as a person at a terminal would.

use davit_document::shell_word;

const AT_A_TERMINAL: &str = r#"
import json, os, pty, signal, sys, termios
pid, terminal = pty.fork()
if pid == 0:
    termios.tcsetwinsize(0, (24, 100))
    os.execvpe(sys.argv[2], sys.argv[2:], {**os.environ, "TERM": "xterm"})
signal.alarm(200)
screen, seen, steps = b"", 0, json.loads(sys.argv[1])
try:
    while piece := os.read(terminal, 4096):
        screen += piece
        while steps and steps[0][0].encode() in screen[seen:]:
            seen, action = len(screen), steps.pop(0)[1]
            if action == "RESIZE":
                termios.tcsetwinsize(terminal, (40, 120))
            elif action.startswith("SIG"):
                os.kill(pid, getattr(signal, action))
            else:
                os.write(terminal, action.encode())
except OSError:
    pass
sys.stdout.buffer.write(screen)
if not termios.tcgetattr(terminal)[3] & termios.ECHO:
    sys.exit("the terminal is left in raw mode")
sys.exit(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
"#;

/// The line of shell that runs `command` and prints its screen. It types `answer` once a question stands there.
pub fn at_a_terminal(answer: &str, command: &str) -> String {
    in_dialogue(&[("[y/N] ", answer)], command)
}

/// Each step waits for a text on the screen. Then it types its own, sends a signal such as `SIGTERM`, or does a `RESIZE` to 40 by 120.
pub fn in_dialogue(steps: &[(&str, &str)], command: &str) -> String {
    format!("python3 -c {} {} {command}", shell_word(AT_A_TERMINAL), shell_word(&serde_json::json!(steps).to_string()))
}
