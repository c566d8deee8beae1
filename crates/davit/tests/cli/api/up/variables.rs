//! A variable that is not set must not empty what runs.

use super::{apply, diff, try_apply};
use crate::support::{Namespace, Project};

#[test]
#[ignore = "needs an API server; run tools/test"]
fn a_checkout_without_its_env_file_empties_no_live_value() {
    for keys in [
        "environment:\n      SECRET_KEY: ${SECRET_KEY}",
        "environment: [SECRET_KEY]",
        "environment: ['URL=postgres://app:${SECRET_KEY}@db/app']",
        "command: redis-server --requirepass ${SECRET_KEY}",
        "command: [serve, '--password=${SECRET_KEY}']",
        "healthcheck: {test: 'ping -a ${SECRET_KEY}'}",
        "configs: [site]\nconfigs:\n  site:\n    content: |\n      first\n      key ${SECRET_KEY}",
    ] {
        let (namespace, compose) =
            (Namespace::without_pods(), format!("services:\n  web:\n    image: web\n    {keys}"));
        namespace.up(&Project::new(&compose).with(".env", "SECRET_KEY=hunter2000"), "--no-wait");
        let versions = || namespace.names("secrets,configmaps").concat() + &namespace.field("deploy/web", ".spec");
        let before = versions();
        let run = try_apply(&namespace, &compose, "--yes");
        assert!(run.refuses("value-emptied").to_string().contains("`SECRET_KEY` is not set"), "{keys}: {run:?}");
        assert!(diff(&namespace, &compose, "").contains("! unsafe") && !run.stderr.contains("hunter2000"), "{keys}");
        assert_eq!(versions(), before);
        // Once it is meant to be empty, it may stay unset.
        namespace.up(&Project::new(&compose).with(".env", "SECRET_KEY="), "--no-wait");
        apply(&namespace, &compose, "");
    }
}
