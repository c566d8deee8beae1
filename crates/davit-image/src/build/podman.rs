//! Builds with `podman build`, one image after the other.

use std::path::Path;

use davit_compose::Key;

use super::bake::{assignments, extra_hosts, secrets, ssh};
use super::delivery::repository;
use super::{BuildOptions, Builds};
use crate::engine::{Engine, Outcome};

pub(super) fn build(engine: &Engine, builds: &Builds, options: &BuildOptions) -> Outcome<()> {
    for build in &builds.list {
        let (keys, mut command) = (build.keys(), engine.command());
        let (context, inline) = (keys.get(Key::Context).text(), keys.get(Key::DockerfileInline).as_str());
        let file = match inline {
            Some(_) => "-".into(),
            None if context.contains("://") => keys.get(Key::Dockerfile).text().into(),
            None => Path::new(context).join(keys.get(Key::Dockerfile).text()).display().to_string(),
        };
        let pairs = |key: Key| assignments(keys.get(key)).map(|(name, value)| format!("{name}={value}")).collect();
        let one = |value: Option<&str>| Vec::from_iter(value.map(String::from));
        let context_of = |(name, context)| match builds.base(context) {
            Some(base) => format!("{name}=container-image://{}", builds.list[base].tag),
            None => format!("{name}={}", context.text()),
        };
        let flags: [(&str, Vec<String>); 13] = [
            ("file", vec![file]),
            ("tag", vec![build.tag.to_string()]),
            ("build-arg", pairs(Key::Args)),
            ("label", pairs(Key::Labels)),
            ("target", one(keys.get(Key::Target).as_str())),
            ("build-context", keys.get(Key::AdditionalContexts).entries().map(context_of).collect()),
            ("secret", secrets(builds.project, build, &mut command)),
            ("ssh", ssh(build)),
            ("cache-from", keys.get(Key::CacheFrom).items().iter().filter_map(|item| cache(item.text())).collect()),
            ("network", one(keys.get(Key::Network).as_str())),
            ("add-host", extra_hosts(build).map(|(name, address)| format!("{name}:{address}")).collect()),
            ("platform", one(build.platform(options))),
            ("pull", one((options.pull || keys.get(Key::Pull).is_true()).then_some("always"))),
        ];
        // In its own format, podman drops the HEALTHCHECK.
        command
            .args(["build", "--format=docker"])
            .args((options.no_cache || keys.get(Key::NoCache).is_true()).then_some("--no-cache"));
        command
            .args(flags.iter().flat_map(|(flag, values)| values.iter().map(move |value| format!("--{flag}={value}"))));
        engine.show(
            command.args(["--", context]).current_dir(&builds.project.folder),
            inline.unwrap_or_default().as_bytes(),
        )?;
    }
    Ok(())
}

/// podman keeps a cache only in a registry, and takes its name without a tag. Compose passes over a cache that a builder lacks.
fn cache(source: &str) -> Option<String> {
    let image =
        if source.contains('=') { source.split(',').find_map(|field| field.strip_prefix("ref="))? } else { source };
    Some(repository(image).into())
}
