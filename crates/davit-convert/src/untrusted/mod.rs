//! `--untrusted`: what a stranger's project may not do.
//!
//! The project is checked before anything is built or any cluster is chosen. The objects are checked once they are whole,
//! whichever key, label, override or block has made them.

mod objects;
mod pods;

use std::path::Path;

use davit_compose::{Content, Key, Project};
use davit_document::{Code, Diagnostic, Disk, Node, Report, Span, clean_path, shell_word};
use davit_object::names::names_registry;

/// What the caller can allow, one name at a time.
#[derive(Clone, Copy, PartialEq, strum::EnumString, strum::Display, strum::VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub enum Trusted {
    Variable,
    Singleton,
    Volume,
    Secret,
    Config,
    ServiceAccount,
    Service,
    Context,
    Namespace,
    Registry,
}

#[derive(Clone, Default)]
pub struct Trust(pub Vec<(Trusted, String)>);

impl Trusted {
    /// Of `KIND=NAME`.
    pub fn parse(text: &str) -> Result<(Trusted, String), String> {
        let parsed = text.split_once('=').and_then(|(kind, name)| Some((kind.parse().ok()?, name.to_owned())));
        parsed.ok_or_else(|| {
            format!("write it as KIND=NAME; the kinds are {}", <Trusted as strum::VariantNames>::VARIANTS.join(", "))
        })
    }
}

fn refusal(what: &str, span: Span) -> Diagnostic {
    Diagnostic::error(Code::Untrusted, format!("`--untrusted` refuses {what}")).at(span, "")
}

impl Trust {
    pub fn has(&self, kind: Trusted, name: &str) -> bool {
        let covers = |listed: &str| {
            listed == name
                || (kind == Trusted::Registry
                    && name.strip_prefix(listed.trim_end_matches('/')).is_some_and(|rest| rest.starts_with('/')))
        };
        self.0.iter().any(|(own, listed)| *own == kind && covers(listed))
    }

    /// `what` comes before the name in the message.
    fn require(&self, kind: Trusted, name: &str, what: &str, span: Span, report: &mut Report) {
        if !self.has(kind, name) {
            let help =
                format!("if a stranger's code may use it, pass `--trust {}`", shell_word(&format!("{kind}={name}")));
            report.add(refusal(&format!("{what} `{name}`"), span).help(help));
        }
    }

    /// `is_given` says whether the command line has made that choice itself.
    pub fn check_project(
        &self,
        project: &Project,
        is_given: impl Fn(Trusted) -> bool,
        disk: &Disk,
        report: &mut Report,
    ) {
        let own = project.extensions.get(Key::XDavit);
        for kind in
            [Trusted::Context, Trusted::Namespace, Trusted::Registry].into_iter().filter(|kind| !is_given(*kind))
        {
            if let Some(node) = own.get(kind.to_string()).present() {
                self.require(kind, node.text(), &format!("the file's own choice of the {kind}"), node.span, report);
            }
        }
        if project.is_named_by_files && !is_given(Trusted::Namespace) && own.get("namespace").is_null() {
            let what = "the file's own choice of the project's name, which may be the namespace too; pass `-p` or `-n` in place of";
            self.require(Trusted::Namespace, &project.name, what, project.name_span, report);
        }
        for service in project.services.iter().chain(&project.inactive) {
            let build = service.keys.get(Key::Build);
            if let Some(image) = service.image.as_ref().filter(|image| !build.is_null() && names_registry(&image.value))
            {
                self.require(
                    Trusted::Registry,
                    image.value.split('@').next().unwrap_or_default().rsplit_once('/').map_or("", |(start, _)| start),
                    "a push to the registry",
                    image.span,
                    report,
                );
            }
            let is_privileged =
                |key: &Key| !build.get(key).is_blank() && (*key != Key::Network || build.get(key).text() == "host");
            for key in [Key::Ssh, Key::Network, Key::Privileged, Key::Entitlements, Key::CacheTo]
                .into_iter()
                .filter(is_privileged)
            {
                report.add(refusal(&format!("`{key}` in a build"), build.get(key).key_span));
            }
            let watched = service.keys.dig(&[Key::Develop, Key::Watch]).items().iter().map(|rule| rule.get(Key::Path));
            let paths =
                read_by_build(project, build).into_iter().chain(watched.map(|path| (path.text().into(), path.span)));
            for (path, span) in paths.filter(|(path, _)| disk.is_barred(path)) {
                report.add(refusal(
                    &format!("to read `{}`, which lies outside the project's folder", disk.name(&path)),
                    span,
                ));
            }
        }
    }
}

/// The files and folders of this machine that a `build` names.
pub(crate) fn read_by_build(project: &Project, build: &Node) -> Vec<(std::path::PathBuf, Span)> {
    let (context, dockerfile) = (build.get(Key::Context), build.get(Key::Dockerfile));
    let contexts = [context].into_iter().chain(build.get(Key::AdditionalContexts).children());
    let local = |node: &Node| {
        let path = node.text().strip_prefix("oci-layout://").unwrap_or(node.text());
        (Path::new(path).is_absolute() || !path.contains(':'))
            .then(|| (project.folder.join(path), node.span.or(build.span)))
    };
    let caches = build.get(Key::CacheFrom).items().iter().filter_map(|cache| {
        Some((
            project.folder.join(cache.text().split(',').find_map(|field| field.trim().strip_prefix("src="))?),
            cache.span,
        ))
    });
    let secrets = build.get(Key::Secrets).items().iter().filter_map(|mount| {
        let content = project.secrets.get(mount.get(Key::Source).as_str().or(mount.as_str())?)?.content.as_ref()?;
        if let Content::File(path) = &content.value { Some((path.clone(), content.span)) } else { None }
    });
    let dockerfile = local(context)
        .zip(dockerfile.as_str())
        .map(|((folder, span), name)| (folder.join(name), dockerfile.span.or(span)));
    let all = contexts.filter(|node| !node.is_null()).filter_map(local).chain(dockerfile).chain(caches).chain(secrets);
    all.map(|(path, span)| (clean_path(&path), span)).collect()
}
