//! The whole projects in `tests/projects`.

use super::assert_same_config;
use crate::support::{Project, repository};

#[test]
#[ignore = "needs docker-compose; run tools/test"]
fn each_fixture_loads_as_in_compose() {
    for name in ["anchors", "every-key", "extends", "include", "merge", "zero-values"] {
        assert_same_config(&Project::copy_of(&repository().join("crates/davit/tests/projects").join(name)), "");
    }
}
