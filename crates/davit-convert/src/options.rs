//! What the command line asks for, and the project's defaults for it under `x-davit`.

use std::collections::BTreeMap;

use davit_compose::Project;
use davit_document::{Diagnostic, Node, Report, Text, Value, did_you_mean, quoted_list};

/// Static, so that its tools need nothing else; built for every architecture that Kubernetes runs on.
const HELPER_IMAGE: &str = "busybox:1.37.0-musl";
const PROJECT_KEYS: [&str; 4] = ["binds", "helperImage", "networkPolicies", "rewriteHosts"];

/// `None` leaves the choice to the project.
#[derive(Default)]
pub struct Options {
    pub reference: Option<String>,
    pub namespace: Option<String>,
    /// By service.
    pub images: BTreeMap<String, String>,
    pub helper_image: Option<String>,
    pub binds: Option<Binds>,
    pub rewrite_hosts: Option<bool>,
    pub network_policies: Option<bool>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Binds {
    Ignore,
    Carry,
}

pub(crate) struct Settings {
    pub(crate) images: BTreeMap<String, String>,
    pub(crate) helper_image: Text,
    pub(crate) binds: Binds,
    pub(crate) rewrite_hosts: bool,
    pub(crate) network_policies: bool,
}

impl Settings {
    pub(crate) fn new(project: &Project, options: &Options, report: &mut Report) -> Self {
        let names = || project.services.iter().map(|service| service.name.value.as_str());
        for wanted in options.images.keys().filter(|wanted| !names().any(|name| name == *wanted)) {
            let error =
                Diagnostic::error("undefined-service", format!("`--image` names `{wanted}`, which is no service"));
            report.add(error.maybe_help(did_you_mean(wanted, names())));
        }
        let mut defaults = Defaults { node: project.extensions.get("x-davit"), report };
        defaults.check_keys();
        let binds = defaults.choice("binds", &[("ignore", Binds::Ignore), ("carry", Binds::Carry)]);
        let helper_image = defaults.read("helperImage", "an image", |node| node.as_str().map(Text::from));
        Settings {
            images: options.images.clone(),
            helper_image: options
                .helper_image
                .as_deref()
                .map(Text::from)
                .or(helper_image)
                .unwrap_or(HELPER_IMAGE.into()),
            binds: options.binds.or(binds).unwrap_or(Binds::Ignore),
            rewrite_hosts: options.rewrite_hosts.or(defaults.flag("rewriteHosts")).unwrap_or(true),
            network_policies: options.network_policies.or(defaults.flag("networkPolicies")).unwrap_or(false),
        }
    }
}

struct Defaults<'a> {
    node: &'a Node,
    report: &'a mut Report,
}

impl Defaults<'_> {
    fn check_keys(&mut self) {
        if !self.node.is_null() && self.node.as_map().is_none() {
            let message = format!("`x-davit` is a map, but this is {}", self.node.describe());
            self.report.add(Diagnostic::error("wrong-type", message).at(self.node.span, ""));
        }
        for (key, node) in self.node.entries().filter(|(key, _)| !PROJECT_KEYS.contains(key)) {
            let help = did_you_mean(key, PROJECT_KEYS).unwrap_or(format!("its keys are {}", quoted_list(PROJECT_KEYS)));
            let error = Diagnostic::error("unknown-key", format!("`x-davit` has no key `{key}`"));
            self.report.add(error.at(node.key_span, "").help(help));
        }
    }

    fn read<T>(&mut self, key: &str, expected: &str, parse: impl Fn(&Node) -> Option<T>) -> Option<T> {
        let node = self.node.get(key).present()?;
        let value = parse(node);
        if value.is_none() {
            self.report.add(Diagnostic::error("bad-value", format!("`{key}` must be {expected}")).at(node.span, ""));
        }
        value
    }

    fn flag(&mut self, key: &str) -> Option<bool> {
        self.read(key, "`true` or `false`", |node| match node.value {
            Value::Bool(flag) => Some(flag),
            _ => crate::labels::parse_flag(node.text()),
        })
    }

    fn choice<T: Copy>(&mut self, key: &str, choices: &[(&str, T)]) -> Option<T> {
        let expected = format!("one of {}", quoted_list(choices.iter().map(|(name, _)| name)));
        self.read(key, &expected, |node| Some(choices.iter().find(|(name, _)| *name == node.text())?.1))
    }
}
