//! `$NAME` and `${NAME…}` in values.

use super::{assert_both_refuse, assert_same_config, service_with};
use crate::support::Project;

fn expanding(template: &str) -> Project {
    service_with(&format!("hostname: '{template}', labels: {{$SET: key}}"))
        .with_variable("SET", "set")
        .with_variable("EMPTY", "")
        .with_variable("DOLLAR", "$SET")
}

#[test]
#[ignore = "needs docker-compose; run tools/test"]
fn each_form() {
    for template in [
        "$SET ${SET} $SET.x $SET_ $UNSET $DOLLAR",
        "$$SET $$$SET $${SET $ $1 $é $(SET) a$",
        "${UNSET:-a} ${UNSET-a} ${EMPTY:-a} ${EMPTY-a} ${SET:-a}",
        "${SET:+a} ${EMPTY:+a} ${EMPTY+a} ${UNSET+a}",
        "${SET:?a} ${EMPTY?a} ${SET:-${UNSET:?a}}",
        "${UNSET:-${OTHER:-$SET}} ${UNSET:-$$} ${UNSET:-a-b:?c} ${UNSET:-}",
        r#"${UNSET:-{"a":{"b":1}}} ${UNSET:-a}b}"#,
        "${SET:-{{.Name}}} x",
        "${UNSET:-{} x",
    ] {
        assert_same_config(&expanding(template), "");
    }
}

#[test]
#[ignore = "needs docker-compose; run tools/test"]
fn text_becomes_the_type_of_its_key() {
    assert_same_config(
        &service_with("scale: '${N:-2}', init: '${I:-yes}', cpus: '${C:-0.5}', ports: ['${P:-80}']"),
        "",
    );
}

#[test]
#[ignore = "needs docker-compose; run tools/test"]
fn faulty_references() {
    for template in ["${SET", "${}", "${ SET}", "${UNSET:=a}", "${SET:0:1}"] {
        assert_both_refuse(&expanding(template), "invalid interpolation format", "bad-interpolation");
    }
    for template in ["${UNSET?}", "${EMPTY:?why}"] {
        assert_both_refuse(&expanding(template), "required variable", "variable-required");
    }
}
