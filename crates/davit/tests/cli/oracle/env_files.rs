//! The grammar of `env_file` and `label_file`, and what their references see.

use super::{assert_both_refuse, assert_same_config, service_with};
use crate::support::Project;

fn reading(keys: &str, text: &str) -> Project {
    service_with(keys).with("one", text).with("two", "A=two\nSEEN=$A\n").with_variable("SET", "outer")
}

#[test]
#[ignore = "needs docker-compose; run tools/test"]
fn each_form_of_line() {
    for text in [
        "A=1\nB = 2\n C=3 \nexport D=4\nexport\tE=5\nF: 6\nexport=7\na.b-c[0]=8\né=世界\n",
        "# comment\nA=a #c\nB=a#c\nC=#c\nD= #c\nE=\"a\" #c\nF=a\t#c\n=====\n",
        "A=\"one\ntwo\"\nB='one\ntwo'\nC=\"a\" D=2\n",
        r#"A="\n \t \\ \" \$SET $SET \x41 \0101 \01 \' \\$SET""#,
        r"A='\n \' \\ $SET'",
        r"A=\n \$SET $$SET ${UNSET:-a}",
        "SET\nUNSET\nOWN\n",
        "SET=file\nA=$SET\nB=$OWN\nC=1\nD=$C\nC=2\nOWN=file\n",
        "A=\nB=''\nC==\nD=",
        "\u{feff}A=1\r\nSET\r\nB=\"2\"\r\nC=3",
    ] {
        assert_same_config(&reading("env_file: one, environment: {OWN: own}", text), "");
    }
}

#[test]
#[ignore = "needs docker-compose; run tools/test"]
fn each_way_to_list_files() {
    for keys in [
        "env_file: [one, two]",
        "env_file: [two, one], environment: [A, SET]",
        "env_file: [{path: one, format: raw}, {path: absent, required: false}]",
        "env_file: absent, profiles: [off]",
        "label_file: [one, two], labels: {OWN: own}",
    ] {
        assert_same_config(&reading(keys, "A=\"one\" #c\nB=$SET-$OWN-$A\nSET\n"), "");
    }
}

#[test]
#[ignore = "needs docker-compose; run tools/test"]
fn faulty_files() {
    for (text, complaint, code) in [
        ("a b=1\n", "cannot contain a space", "env-file-syntax"),
        ("a/b=1\n", "unexpected character", "env-file-syntax"),
        ("A=\"open\n", "unterminated", "env-file-syntax"),
        ("A=${UNSET:?}\n", "required variable", "variable-required"),
    ] {
        assert_both_refuse(&reading("env_file: one", text), complaint, code);
    }
    assert_both_refuse(&service_with("env_file: absent"), "not found", "file-unreadable");
}
