//! Users' data hangs on these names, selectors and paths. A difference here is a break, not a test to update.

use serde_json::Value;

use crate::support::{Project, each, repository, text};

fn layout(name: &str, object: &Value) -> String {
    let spec = &object["spec"];
    let pod = &spec["template"]["spec"];
    let containers = pod["containers"].as_array().into_iter().flatten();
    let mounts = containers.flat_map(|container| container["volumeMounts"].as_array().into_iter().flatten());
    let mounts = mounts.map(|mount| {
        format!("{}/{}@{}", text(&mount["name"]), mount["subPath"].as_str().unwrap_or(""), text(&mount["mountPath"]))
    });
    let claims = each(&each(&spec["volumeClaimTemplates"], "metadata"), "name");
    let fields = [
        ("selector", &spec["selector"]),
        ("clusterIP", &spec["clusterIP"]),
        ("serviceName", &spec["serviceName"]),
        ("podManagementPolicy", &spec["podManagementPolicy"]),
        ("claims", &claims),
        ("mounts", &Value::from_iter(mounts)),
    ];
    let stated = fields
        .into_iter()
        .filter(|(_, value)| !value.is_null() && value.as_array().is_none_or(|items| !items.is_empty()));
    // A Job is meant to get a new name with each change of its pod.
    let name = name.rsplit_once('-').filter(|_| object["kind"] == "Job").map_or(name, |(stem, _)| stem);
    stated.fold(format!("{name}\n"), |lines, (key, value)| format!("{lines}  {key}: {value}\n"))
}

#[test]
fn the_examples_keep_their_names_selectors_and_volume_layout() {
    let mut actual = String::new();
    for (example, arguments) in [("hello", ""), ("hello", "dev Fix/12"), ("hello", "--compat k8ify"), ("shop", "prod")]
    {
        actual += &format!("# {example}: convert {arguments}\n").replace(" \n", "\n");
        let objects = Project::copy_of(&repository().join("examples").join(example)).convert(arguments);
        actual.extend(objects.all.iter().map(|(name, object)| layout(name, object)));
    }
    assert!(actual == include_str!("identity.txt"), "the layout is now:\n{actual}");
}
