//! What the command line asks for, and the project's defaults for it under `x-davit` and `x-targetCfg`.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use davit_compose::{Key, Project};
use davit_document::{Code, Diagnostic, Located, Node, Report, Span, Text, Value, did_you_mean, key_hint, quoted_list};
use davit_object::image::ImageFacts;
use davit_object::names::{is_dns_label, is_dns_name, is_image, qualified_image};
use davit_object::release::{ClusterFacts, Generated};
use davit_pods::Freeze;

use crate::labels::Setting;

/// Static, so that its tools need nothing else; built for every architecture that Kubernetes runs on.
pub const HELPER_IMAGE: &str = "busybox:1.37.0-musl";
pub(crate) const PROJECT_KEYS: &[&str] = &[
    "acme",
    "auto",
    "backup",
    "binds",
    "blocks",
    "carry",
    "clusterDomain",
    "compat",
    "context",
    "freeze",
    "helperImage",
    "namespace",
    "networkPolicies",
    "networks",
    "objects",
    "openshift",
    "qualifyImages",
    "registry",
    "rewriteHosts",
    "stash",
    "storageClass",
    "variables",
    "volumeSize",
];
const TARGET_KEYS: &[&str] =
    &["appsDomain", "encryptedVolumeScheme", "exposePlainLoadBalancerScheme", "maxExposeLength"];

/// `None` leaves the choice to the project.
#[derive(Default)]
pub struct Options {
    pub environment: Option<String>,
    pub git_ref: Option<String>,
    pub namespace: Option<String>,
    /// By service.
    pub images: BTreeMap<String, String>,
    /// The services whose image in `images` davit has built, under a tag that never moves.
    pub built: BTreeSet<Text>,
    /// By the image's name.
    pub facts: BTreeMap<Text, ImageFacts>,
    /// By service: the `.dockerconfigjson` with which its image is pulled, unless a label gives one.
    pub logins: BTreeMap<Text, Text>,
    pub generated: Vec<Generated>,
    /// Whether the release has to say how its data is copied.
    pub copies_data: bool,
    /// The number of replicas, by service.
    pub scales: BTreeMap<String, i64>,
    /// The service whose exit code the user waits for.
    pub ending: Option<String>,
    pub helper_image: Option<String>,
    pub waits: Waits,
    pub auto: Option<bool>,
    /// Whether davit applies the objects itself, and so can upload bound folders.
    pub is_for_cluster: bool,
    pub cluster: ClusterFacts,
    /// Whether the content of bound folders is kept out of the manifests.
    pub skips_content: bool,
    /// In bytes, for each volume that has no label.
    pub volume_size: Option<i64>,
    pub binds: Option<Binds>,
    pub freeze: Option<Freeze>,
    /// Whether the cluster provides the Secrets, so that nothing else may depend on their values.
    pub has_external_secrets: bool,
    /// Goes into each hash of a Secret's values.
    pub salt: Option<String>,
    /// None unless the project is a stranger's.
    pub trust: Option<crate::Trust>,
    pub rewrite_hosts: Option<bool>,
    pub network_policies: Option<bool>,
    pub openshift: Option<bool>,
    pub qualify_images: Option<bool>,
    pub compat: Option<Compat>,
    /// Keys to carry although k8ify ignores them.
    pub carry: Vec<String>,
    /// Images that have changed under their old names, and the Unix time that marks their pods.
    pub modified_images: (Vec<String>, u64),
    pub converters: Converters,
    pub blocks: davit_blocks::Inputs,
}

/// What keeps the order of `depends_on`.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Waits {
    /// Init containers.
    #[default]
    Pods,
    /// Whoever applies the objects.
    None,
}

/// Where the project says that it runs.
#[derive(Default)]
pub struct Home {
    pub context: Option<Located<Text>>,
    pub namespace: Option<Text>,
    /// Where built images go.
    pub registry: Option<Text>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Binds {
    Ignore,
    Carry,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Compat {
    None,
    K8ify,
}

/// What to do about programs that the Compose file names.
#[derive(Clone, Copy, Default)]
pub enum Converters {
    #[default]
    Refuse,
    Skip,
    Run {
        limit: Duration,
    },
}

#[derive(Clone)]
pub(crate) struct Settings {
    pub(crate) namespace: Option<Text>,
    pub(crate) helper_image: Text,
    /// Whether davit decides as Docker would whatever the labels leave open.
    pub(crate) is_auto: bool,
    pub(crate) volume_size: i64,
    /// For each volume that has no label.
    pub(crate) storage_class: Option<Setting>,
    pub(crate) binds: Option<Binds>,
    pub(crate) freeze: Option<Freeze>,
    pub(crate) rewrite_hosts: Option<bool>,
    pub(crate) network_policies: bool,
    /// Whether the cluster chooses the users of davit's own containers, and the seccomp profile.
    pub(crate) openshift: bool,
    /// Whether images from Docker Hub get their full names.
    pub(crate) qualifies_images: bool,
    pub(crate) compat: Option<Compat>,
    pub(crate) carry: Vec<Located<Text>>,
    pub(crate) target: Target,
}

/// The cluster, as `x-targetCfg` describes it.
#[derive(Clone)]
pub(crate) struct Target {
    /// The cluster has a wildcard certificate for this.
    pub(crate) apps_domain: Option<Text>,
    pub(crate) host_length: usize,
    pub(crate) needs_luks_keys: bool,
    pub(crate) needs_cilium_policies: bool,
}

/// In bytes. A bare `10` is no one's idea of ten bytes.
pub fn parse_size(text: &str) -> Option<i64> {
    davit_object::quantity::to_bytes(text).filter(|bytes| *bytes >= 1024)
}

/// Whether the project itself asks for `--compat k8ify`.
pub fn asks_for_k8ify(project: &Project) -> bool {
    project.extensions.dig(&["x-davit", "compat"]).text() == "k8ify"
}

impl Home {
    pub fn of(project: &Project, report: &mut Report) -> Self {
        let mut section = Section { node: project.extensions.get(Key::XDavit), report };
        let context = |node: &Node| {
            Some(Located { value: node.as_str().filter(|name| !name.is_empty())?.into(), span: node.span })
        };
        let namespace = |node: &Node| is_dns_label(node.text()).then(|| node.text().into());
        Home {
            registry: section.read("registry", "the start of an image's name", |node| {
                is_image(node.text().trim_end_matches('/')).then(|| node.text().into())
            }),
            context: section.read("context", "the name of a context in the kubeconfig", context),
            namespace: section.read("namespace", "at most 63 lower-case letters, digits and `-`", namespace),
        }
    }
}

impl Options {
    /// Gives the services the replicas that `--scale` asks for.
    pub(crate) fn scale(&self, project: &mut Project) {
        for service in &mut project.services {
            if let Some(&value) = self.scales.get(service.name.value.as_str()) {
                service.replicas = Some(Located { value, span: service.name.span });
            }
        }
    }
}

impl Settings {
    pub(crate) fn new(project: &Project, options: &Options, report: &mut Report) -> Self {
        let names = || project.services.iter().map(|service| service.name.value.as_str());
        let named = options.images.keys().map(|name| ("--image", name));
        let named = named.chain(options.scales.keys().map(|name| ("--scale", name)));
        for (flag, wanted) in named.filter(|(_, wanted)| !names().any(|name| name == *wanted)) {
            let message = format!("`{flag}` names `{wanted}`, which is not a service");
            report.add(Diagnostic::error(Code::UndefinedService, message).maybe_help(did_you_mean(wanted, names())));
        }
        let home = Home::of(project, report);
        let target = Target::new(project, report);
        let mut defaults =
            Section::open(project.extensions.get("x-davit"), "x-davit", PROJECT_KEYS, Diagnostic::error, report);
        let helper_image =
            defaults.read("helperImage", "an image", |node| is_image(node.text()).then(|| node.text().into()));
        let carry = defaults.read("carry", "a list of keys", |node| match &node.value {
            Value::List(keys) => {
                keys.iter().map(|key| Some(Located { value: key.as_str()?.into(), span: key.span })).collect()
            }
            _ => None::<Vec<_>>,
        });
        let given = options.carry.iter().map(|key| Located { value: key.into(), span: Span::NOWHERE });
        let compat = options.compat.or(defaults.choice("compat", &[("none", Compat::None), ("k8ify", Compat::K8ify)]));
        let freeze = defaults.choice("freeze", &[("hash", Freeze::Hash), ("maps", Freeze::Maps), ("off", Freeze::Off)]);
        let openshift = options.openshift.or(defaults.flag("openshift")).unwrap_or(false);
        let qualifies_images = options.qualify_images.or(defaults.flag("qualifyImages")).unwrap_or(openshift);
        let volume_size = defaults.read("volumeSize", "a size such as `10Gi`", |node| parse_size(node.text()));
        let class =
            |node: &Node| is_dns_name(node.text()).then(|| Setting { value: node.text().into(), span: node.span });
        let storage_class = defaults.read("storageClass", "the name of a StorageClass", class);
        let auto = options.auto.or(defaults.flag("auto"));
        if auto == Some(true) && compat == Some(Compat::K8ify) {
            let error = Diagnostic::error(Code::ConflictingKeys, "`--auto` does not work with `--compat k8ify`");
            defaults.report.add(error.help("k8ify's rules for storage are part of what `--compat k8ify` keeps"));
        }
        let is_k8ify = compat == Some(Compat::K8ify);
        let is_auto = !is_k8ify && auto.unwrap_or_else(|| is_auto_by_default(project, options, defaults.report));
        let helper_image =
            options.helper_image.as_deref().map(Text::from).or(helper_image).unwrap_or(HELPER_IMAGE.into());
        Settings {
            namespace: options.namespace.as_deref().map(Text::from).or(home.namespace),
            freeze: options.freeze.or(freeze),
            helper_image: if qualifies_images { qualified_image(&helper_image) } else { helper_image },
            openshift,
            qualifies_images,
            is_auto,
            volume_size: options.volume_size.or(volume_size).unwrap_or(1 << 30),
            storage_class,
            binds: options.binds.or(defaults.choice("binds", &[("ignore", Binds::Ignore), ("carry", Binds::Carry)])),
            rewrite_hosts: options.rewrite_hosts.or(defaults.flag("rewriteHosts")),
            network_policies: options.network_policies.or(defaults.flag("networkPolicies")).unwrap_or(!is_k8ify),
            compat,
            carry: carry.into_iter().flatten().chain(given).collect(),
            target,
        }
    }

    /// Whether `--carry` names this key, or this path of keys.
    pub(crate) fn carries(&self, path: &[Key]) -> bool {
        self.carry.iter().any(|carried| carried.value.split('.').eq(path.iter().map(|key| key.name())))
            || (path == [Key::Networks] && self.network_policies)
    }
}

/// The first label in k8ify's spelling.
pub(crate) fn k8ify_label(project: &Project) -> Option<Span> {
    let of_volumes = project.volumes.values().flat_map(|volume| &volume.labels);
    let services = project.services.iter().chain(&project.inactive);
    let mut labels = of_volumes.chain(services.flat_map(|service| &service.labels));
    labels.find(|label| label.name.value.starts_with("k8ify.")).map(|label| label.name.span)
}

/// A project with k8ify's labels was written for k8ify's rules.
fn is_auto_by_default(project: &Project, options: &Options, report: &mut Report) -> bool {
    let Some(label) = k8ify_label(project).filter(|_| !options.is_for_cluster) else { return true };
    let note =
        Diagnostic::note(Code::K8ifyRules, "this project has k8ify's labels, so k8ify's rules for storage apply");
    report.add(
        note.at(label, "").help("`--auto` treats volumes and bind mounts as Docker does; `--no-auto` ends this note"),
    );
    false
}

impl Target {
    fn new(project: &Project, report: &mut Report) -> Self {
        // k8ify passes over keys that it does not know, so a project may well have some.
        let mut section = Section::open(
            project.extensions.get("x-targetCfg"),
            "x-targetCfg",
            TARGET_KEYS,
            Diagnostic::warning,
            report,
        );
        let length = |node: &Node| node.as_int().or(node.text().parse().ok())?.try_into().ok();
        let provider = [("appuio-cloudscale", true), ("", false)];
        Target {
            apps_domain: section
                .read("appsDomain", "a domain", |node| Some(node.as_str()?.trim_start_matches(['*', '.']).into())),
            host_length: section.read("maxExposeLength", "a whole number", length).unwrap_or(63),
            needs_luks_keys: section.choice("encryptedVolumeScheme", &provider).unwrap_or(false),
            needs_cilium_policies: section.choice("exposePlainLoadBalancerScheme", &provider).unwrap_or(false),
        }
    }
}

/// A top-level `x-` key, or a map in one.
pub(crate) struct Section<'a> {
    node: &'a Node,
    report: &'a mut Report,
}

impl<'a> Section<'a> {
    pub(crate) fn open(
        node: &'a Node,
        name: &str,
        keys: &[&str],
        unknown: fn(Code, String) -> Diagnostic,
        report: &'a mut Report,
    ) -> Self {
        if !node.is_null() && node.as_map().is_none() {
            let message = format!("`{name}` must be a map, but this is {}", node.describe());
            report.add(Diagnostic::error(Code::WrongType, message).at(node.span, ""));
        }
        for (key, child) in node.entries().filter(|(key, _)| !keys.contains(key)) {
            let help = key_hint(key, keys);
            report.add(
                unknown(Code::UnknownKey, format!("`{name}` has no key `{key}`")).at(child.key_span, "").help(help),
            );
        }
        Section { node, report }
    }

    pub(crate) fn read<T>(&mut self, key: &str, expected: &str, parse: impl Fn(&Node) -> Option<T>) -> Option<T> {
        let node = self.node.get(key).present()?;
        let value = parse(node);
        if value.is_none() {
            self.report.add(Diagnostic::error(Code::BadValue, format!("`{key}` must be {expected}")).at(node.span, ""));
        }
        value
    }

    pub(crate) fn flag(&mut self, key: &str) -> Option<bool> {
        self.read(key, "`true` or `false`", |node| match node.value {
            Value::Bool(flag) => Some(flag),
            _ => crate::labels::parse_flag(node.text()),
        })
    }

    pub(crate) fn choice<T: Copy>(&mut self, key: &str, choices: &[(&str, T)]) -> Option<T> {
        let expected =
            format!("one of {}", quoted_list(choices.iter().map(|(name, _)| name).filter(|name| !name.is_empty())));
        self.read(key, &expected, |node| Some(choices.iter().find(|(name, _)| Some(*name) == node.as_str())?.1))
    }
}
