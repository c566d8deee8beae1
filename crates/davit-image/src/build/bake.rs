//! Builds with `docker buildx bake`, all images side by side.

use std::process::Command;

use davit_compose::{Content, Key, Project};
use davit_document::{Map, Node, Value};

use super::{Build, BuildOptions, Builds};
use crate::engine::{Engine, Outcome};

pub(super) fn build(engine: &Engine, builds: &Builds, options: &BuildOptions) -> Outcome<()> {
    let mut command = engine.command();
    let name = |position: usize| {
        format!("{}", davit_object::names::legal_name(&builds.list[position].services[0].name.value, 63))
    };
    let mut target = |(position, build): (usize, &Build)| {
        let keys = build.keys();
        let context = |(key, context): (&str, &Node)| {
            (
                key.to_owned(),
                builds.base(context).map_or(context.clone(), |base| format!("target:{}", name(base)).into()),
            )
        };
        let fields = Map::of("context", keys.get(Key::Context).clone())
            .with("dockerfile", keys.get(Key::DockerfileInline).is_null().then(|| keys.get(Key::Dockerfile).clone()))
            .with("dockerfile-inline", keys.get(Key::DockerfileInline).clone())
            .with_any("args", Map::from_iter(assignments(keys.get(Key::Args))))
            .with_any("labels", Map::from_iter(assignments(keys.get(Key::Labels))))
            .with("target", keys.get(Key::Target).clone())
            .with_any("contexts", Map::from_iter(keys.get(Key::AdditionalContexts).entries().map(context)))
            .with_any("secret", secrets(builds.project, build, &mut command))
            .with_any("ssh", ssh(build))
            .with("cache-from", keys.get(Key::CacheFrom).clone())
            .with("cache-to", keys.get(Key::CacheTo).clone())
            .with("network", keys.get(Key::Network).clone())
            .with_any("extra-hosts", Map::from_iter(extra_hosts(build)))
            .with("shm-size", keys.get(Key::ShmSize).as_int().map(|bytes| bytes.to_string()))
            .with_any("no-cache", options.no_cache || keys.get(Key::NoCache).is_true())
            .with_any("pull", options.pull || keys.get(Key::Pull).is_true())
            .with("platforms", build.platform(options).map(|platform| vec![platform]))
            .with("tags", vec![&build.tag])
            .with("output", vec![if build.is_wanted { "type=docker" } else { "type=cacheonly" }]);
        (name(position), fields)
    };
    let mut targets = Node::from(Map::from_iter(builds.list.iter().enumerate().map(&mut target)));
    escape(&mut targets);
    let wanted = (0..builds.list.len()).filter(|position| builds.list[*position].is_wanted).map(name);
    command.args(["buildx", "bake", "--file", "-"]).args(wanted).current_dir(&builds.project.folder);
    if builds.list.iter().any(|build| build.keys().get(Key::Network).text() == "host") {
        command.arg("--allow=network.host");
    }
    // An attestation has a new digest at each build. The paths are those that the Compose file names.
    command.env("BUILDX_NO_DEFAULT_ATTESTATIONS", "1").env("BUILDX_BAKE_ENTITLEMENTS_FS", "0");
    engine.show(&mut command, Node::from(Map::of("target", targets)).to_json().as_bytes())
}

/// Bake reads each text as a template.
fn escape(node: &mut Node) {
    if let Value::Text(text) = &mut node.value {
        *text = text.replace("${", "$${").replace("%{", "%%{").into();
    }
    node.for_each_child(escape);
}

/// One without a value is left to the Dockerfile.
pub(super) fn assignments(map: &Node) -> impl Iterator<Item = (&str, &str)> {
    map.entries().filter_map(|(name, value)| Some((name, value.as_str()?)))
}

pub(super) fn extra_hosts<'a>(build: &Build<'a>) -> impl Iterator<Item = (&'a str, &'a str)> {
    let address =
        |(name, addresses): (&'a str, &'a Node)| Some((name, addresses.items().first().unwrap_or(addresses).as_str()?));
    build.keys().get(Key::ExtraHosts).entries().filter_map(address)
}

/// As both builders take them. A value that is in no file goes through the builder's environment, never its arguments.
pub(super) fn secrets(project: &Project, build: &Build, command: &mut Command) -> Vec<String> {
    let field =
        |text: String| if text.contains([',', '"']) { format!("\"{}\"", text.replace('"', "\"\"")) } else { text };
    let secret = |mount: &Node| {
        let source = mount.get(Key::Source).as_str().or(mount.as_str())?;
        let origin = match &project.secrets.get(source)?.content.as_ref()?.value {
            Content::File(path) => format!("src={}", path.display()),
            Content::Text(value) => {
                let variable = format!("DAVIT_SECRET_{}", davit_object::names::short_hash(source));
                command.env(&variable, value.as_str());
                format!("env={variable}")
            }
            Content::Unset(variable) => format!("env={variable}"),
        };
        Some(format!(
            "{},{}",
            field(format!("id={}", mount.get(Key::Target).as_str().unwrap_or(source))),
            field(origin)
        ))
    };
    build.keys().get(Key::Secrets).items().iter().filter_map(secret).collect()
}

/// Each as `ID` or `ID=PATH`.
pub(super) fn ssh(build: &Build) -> Vec<String> {
    let keys = build.keys().get(Key::Ssh);
    let of_map =
        keys.entries().map(|(id, path)| if path.is_blank() { id.to_owned() } else { format!("{id}={}", path.text()) });
    of_map.chain(keys.items().iter().map(|item| item.text().to_owned())).collect()
}
