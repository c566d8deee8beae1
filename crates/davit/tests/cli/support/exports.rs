//! The exports, read back through the tools that they are for.

use serde_json::Value;

use super::{Objects, Project, Run, tool};

impl Project {
    pub fn tool(&self, name: &str, arguments: &str) -> Run {
        Run::of(self.command(tool(name)).args(arguments.split_whitespace()), "")
    }

    /// What the chart in the folder `chart` gives with these values.
    #[track_caller]
    pub fn templated(&self, values: &str) -> Objects {
        Objects::of(self.try_template(values).succeeds())
    }

    pub fn try_template(&self, values: &str) -> Run {
        self.write("own-values.yaml", values);
        self.tool("helm", "template chart -f own-values.yaml")
    }

    /// Leaves the chart in the folder `chart`.
    #[track_caller]
    pub fn assert_exports_agree(&self, command: &str) {
        let plain = Objects::of(self.davit(&format!("{command} -o -")).succeeds()).all;
        let list: Value =
            serde_json::from_str(&self.davit(&format!("{command} --format json -o -")).succeeds().stdout).unwrap();
        assert_eq!(list["items"].as_array().unwrap().len(), plain.len());
        assert!(plain.values().all(|object| list["items"].as_array().unwrap().contains(object)));
        self.davit(&format!("{command} --format helm -o chart")).succeeds();
        self.davit(&format!("{command} --format kustomize -o kustomized")).succeeds();
        self.tool("helm", "lint --strict chart").succeeds();
        for exported in [self.templated(""), Objects::of(self.tool("kustomize", "build kustomized").succeeds())] {
            assert_eq!(Vec::from_iter(exported.all.keys()), Vec::from_iter(plain.keys()));
            plain.iter().for_each(|(name, object)| assert_eq!(&exported.all[name], object));
        }
    }
}
