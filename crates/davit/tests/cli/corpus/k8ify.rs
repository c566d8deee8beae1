//! The 26 golden cases of vshn/k8ify.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::support::{Namespace, Project, documents, given, text};

/// Kubernetes refuses k8ify's output for these.
const INVALID: [&str; 4] = ["env-vars", "expose-http-and-plain", "expose-plain", "service-monitor-tls-config"];

type Files = BTreeMap<String, Value>;

struct Case {
    name: String,
    /// With k8ify's output in its folder.
    project: Project,
    arguments: String,
}

fn cases() -> Vec<Case> {
    let corpus = given("DAVIT_CORPUS").join("k8ify");
    let mut cases = Vec::new();
    for file in std::fs::read_dir(&corpus).unwrap().map(|entry| entry.unwrap().path()) {
        if file.extension().is_some_and(|extension| extension == "yml" || extension == "yaml") {
            let description =
                documents(&std::fs::read_to_string(&file).unwrap()).into_iter().next().unwrap_or_default();
            cases.push(case(
                file.file_stem().unwrap().to_str().unwrap(),
                Project::copy_of(&file.with_extension("")),
                &description,
            ));
        }
    }
    assert_eq!(cases.len(), 26);
    cases
}

fn case(name: &str, mut project: Project, description: &Value) -> Case {
    let (environment, own) = description["environments"].as_object().unwrap().iter().next().unwrap();
    for (name, value) in [&description["env"]["vars"], &own["vars"]].into_iter().filter_map(Value::as_object).flatten()
    {
        project = project.with_variable(name, value.as_str().unwrap_or_default());
    }
    let flags =
        [&description["flag"]["params"], &own["params"]].into_iter().filter_map(Value::as_array).flatten().map(text);
    let service = json!({"zone": "ch-dk-2", "majorVersion": "4", "mongoSettings": {"timezone": "Europe/Zurich"}});
    let parameters = json!({"backup": {"timeOfDay": "02:00:00"}, "service": service, "size": {"plan": "$3"}});
    let object = json!({"apiVersion": "mongodb.appcat.vshn.io/v1", "kind": "ManagedMongoDB", "metadata": {"name": "$1"},
                        "spec": {"parameters": parameters, "writeConnectionSecretToRef": {"name": "mongo-creds"}}});
    let project = project.with_program("managed-mongodb.sh", &format!("cat <<END\n{object}\nEND"));
    Case { name: name.into(), project, arguments: format!("{environment} {}", flags.collect::<Vec<_>>().join(" ")) }
}

fn files(project: &Project) -> Files {
    project.manifests().into_iter().map(|(name, text)| (name, documents(&text).remove(0))).collect()
}

/// The files of the kinds that need no CRD.
fn built_in(project: &Project) -> String {
    let is_built_in = |text: &String| {
        !["monitoring.coreos.com", "cilium.io", "appcat.vshn.io"].iter().any(|group| text.contains(group))
    };
    project.manifests().into_values().filter(is_built_in).map(|text| format!("---\n{text}")).collect()
}

/// What k8ify should have written: names in lower case, and no health check port beside the policy `Cluster`.
fn made_valid(files: Files) -> Files {
    fn mend(key: &str, value: &mut Value) {
        match value {
            Value::String(name) if key == "name" && name.contains("-oasp") => {
                *name = name.to_lowercase().replace('_', "-")
            }
            Value::Array(items) => items.iter_mut().for_each(|item| mend(key, item)),
            Value::Object(map) => {
                map.remove("healthCheckNodePort");
                map.iter_mut().for_each(|(key, value)| mend(key, value));
            }
            _ => {}
        }
    }
    let mend_file = |(name, mut object): (String, Value)| {
        mend("", &mut object);
        (name.to_lowercase(), object)
    };
    files.into_iter().map(mend_file).collect()
}

#[test]
#[ignore = "needs the corpus; run tools/test"]
fn compat_writes_k8ifys_files_but_for_what_is_invalid() {
    for Case { name, project, arguments } in cases() {
        let golden = files(&project);
        let expected = if INVALID.contains(&name.as_str()) { made_valid(golden) } else { golden };
        project.davit(&format!("convert {arguments} --compat k8ify")).succeeds();
        let actual = files(&project);
        assert_eq!(Vec::from_iter(actual.keys()), Vec::from_iter(expected.keys()), "{name}");
        actual.iter().for_each(|(file, object)| assert_eq!(object, &expected[file], "{name}/{file}"));
    }
}

#[test]
#[ignore = "needs the corpus; run tools/test"]
fn taking_over_changes_no_generation() {
    for Case { name, project, arguments } in cases() {
        println!("{name}");
        let namespace = Namespace::without_pods();
        let theirs = built_in(&project);
        project.davit(&format!("convert {arguments} --compat k8ify")).succeeds();
        if INVALID.contains(&name.as_str()) {
            assert!(namespace.dry_run(&theirs).stderr.contains("is invalid"));
            namespace.dry_run(&built_in(&project)).succeeds();
        } else if !theirs.is_empty() {
            namespace.try_sh("kubectl apply -f -", &theirs).succeeds();
            namespace.try_sh("kubectl apply --validate=strict -f -", &built_in(&project)).succeeds();
            let generations =
                namespace.sh("kubectl get deployments,statefulsets -o jsonpath={.items[*].metadata.generation}");
            assert!(generations.split(' ').all(|generation| generation == "1"), "{generations}");
        }
    }
}

#[test]
#[ignore = "needs the corpus; run tools/test"]
fn without_the_switch_the_same_inputs_are_accepted_but_not_over_k8ifys_output() {
    let namespace = Namespace::create();
    for Case { name, mut project, arguments } in cases() {
        println!("{name}");
        // davit's claims have other names, and so have the variables with their keys.
        for claim in ["default_data_default_0", "default_shared_data", "shared_data"] {
            project = project.with_variable(&format!("{claim}_luks_key_prod"), "key");
        }
        project.refused(&format!("{arguments} --allow-exec"), "k8ify-manifests");
        std::fs::remove_dir_all(project.folder.join("manifests")).unwrap();
        project.davit(&format!("convert {arguments} --allow-exec")).succeeds();
        if name != "external-converter" {
            namespace.dry_run(&built_in(&project)).succeeds();
        }
    }
}
