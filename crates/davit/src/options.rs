//! The command line as the other crates take it.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use davit_convert::{Binds, Compat, Converters, Trust, Trusted, Waits};
use davit_document::Disk;
use davit_pods::Freeze;

use crate::args::Convert;
use crate::args::project::{self as args, Blocks, Conversion, Load, Programs, Selection};

/// The command line beats the variable, also with an empty value, which stands for none.
fn given_or(given: &Option<String>, variable: &str) -> Option<String> {
    given.clone().or_else(|| std::env::var(variable).ok()).filter(|value| !value.is_empty())
}

impl Load {
    pub(crate) fn asks_for_k8ify(&self) -> bool {
        self.compat == Some(args::Compat::K8ify)
    }

    pub(crate) fn trust(&self) -> Option<Trust> {
        self.untrusted.then(|| Trust(self.trust.clone()))
    }

    /// With `--untrusted`, the caller alone says where the project is, since its `.env` could name files elsewhere.
    pub(crate) fn confine(&self, value_files: &[PathBuf], disk: &mut Disk) {
        let first = self
            .files
            .first()
            .filter(|file| *file != Path::new("-"))
            .and_then(|file| Some(disk.absolute(file).parent()?.to_owned()));
        let folder = disk.absolute(&self.project_directory.clone().or(first).unwrap_or_default());
        if self.untrusted {
            disk.confine(
                folder,
                [&self.files, &self.env_files, &self.shell_env_files, value_files].into_iter().flatten().cloned(),
            );
        }
    }

    /// To k8ify, none is `dev`.
    pub(crate) fn environment(&self, like_k8ify: bool) -> Option<String> {
        given_or(&self.environment, "DAVIT_ENVIRONMENT").or(like_k8ify.then(|| "dev".into()))
    }

    pub(crate) fn options(&self, like_k8ify: bool) -> davit_compose::Options {
        let variables = std::env::vars_os()
            .map(|(name, value)| (name.to_string_lossy().into_owned(), value.to_string_lossy().into_owned()));
        davit_compose::Options {
            files: self.files.clone(),
            env_files: self.env_files.clone(),
            profiles: self.profiles.clone(),
            services: Vec::new(),
            project_name: self.project_name.clone(),
            environment: self.environment(like_k8ify),
            variables: variables
                .filter(|(name, _)| {
                    self.trust().is_none_or(|trust| trust.has(Trusted::Variable, name) || name.starts_with("COMPOSE_"))
                })
                .collect(),
            shell_env_files: self.shell_env_files.clone(),
            project_directory: self.project_directory.clone(),
            supplied: Vec::new(),
            reserved: &[],
            fallbacks: Vec::new(),
            like_k8ify,
        }
    }
}

impl From<args::Freeze> for Freeze {
    fn from(freeze: args::Freeze) -> Self {
        match freeze {
            args::Freeze::Hash => Freeze::Hash,
            args::Freeze::Maps => Freeze::Maps,
            args::Freeze::Off => Freeze::Off,
        }
    }
}

impl Blocks {
    pub(crate) fn salt(&self) -> Option<&str> {
        self.salt.as_deref().filter(|salt| !salt.is_empty())
    }

    pub(crate) fn inputs(&self) -> davit_blocks::Inputs {
        davit_blocks::Inputs {
            value_files: self.value_files.clone(),
            assignments: self.assignments.clone(),
            allow_unknown_fields: self.allow_unknown_fields,
        }
    }
}

impl Selection {
    pub(crate) fn git_ref(&self) -> Option<String> {
        given_or(&self.git_ref, "DAVIT_REF")
    }
}

impl Conversion {
    pub(crate) fn options(&self, like_k8ify: bool) -> davit_convert::Options {
        let Selection { load, namespace, .. } = &self.selection;
        davit_convert::Options {
            environment: load.environment(like_k8ify),
            git_ref: self.selection.git_ref(),
            namespace: namespace.clone(),
            scales: Default::default(),
            ending: None,
            facts: Default::default(),
            built: Default::default(),
            logins: Default::default(),
            generated: Vec::new(),
            copies_data: false,
            waits: self.waits_or(Waits::Pods),
            images: self.images.iter().cloned().collect(),
            helper_image: self.helper_image.clone(),
            auto: (self.auto || self.no_auto).then_some(self.auto),
            is_for_cluster: false,
            skips_content: false,
            volume_size: self.volume_size,
            binds: self.binds.map(|binds| match binds {
                args::Binds::Ignore => Binds::Ignore,
                args::Binds::Carry => Binds::Carry,
            }),
            freeze: self.freeze.map(Freeze::from),
            has_external_secrets: false,
            salt: self.blocks.salt().map(String::from),
            trust: load.trust(),
            cluster: Default::default(),
            rewrite_hosts: self.keep_hosts.then_some(false),
            network_policies: (self.network_policies || self.no_network_policies).then_some(self.network_policies),
            openshift: self.openshift.then_some(true),
            qualify_images: self.qualify_images.then_some(true),
            compat: if like_k8ify { Some(Compat::K8ify) } else { load.compat.map(|_| Compat::None) },
            carry: self.carry.clone(),
            modified_images: (Vec::new(), 0),
            converters: Converters::Skip,
            blocks: self.blocks.inputs(),
        }
    }

    pub(crate) fn waits_or(&self, default: Waits) -> Waits {
        self.waits.map_or(default, |waits| match waits {
            args::Waits::Pods => Waits::Pods,
            args::Waits::None => Waits::None,
        })
    }
}

impl Programs {
    /// Only the command line can allow programs, never the file that names them.
    pub(crate) fn consent(&self, load: &Load) -> Converters {
        match self.allow_exec || (load.asks_for_k8ify() && !load.untrusted) {
            true => Converters::Run { limit: Duration::from_secs(self.exec_timeout) },
            false => Converters::Refuse,
        }
    }

    pub(crate) fn options(&self, conversion: &Conversion, like_k8ify: bool) -> davit_convert::Options {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        davit_convert::Options {
            modified_images: (self.modified_images.clone(), now),
            converters: self.consent(&conversion.selection.load),
            ..conversion.options(like_k8ify)
        }
    }
}

impl Convert {
    pub(crate) fn options(&self, like_k8ify: bool) -> davit_convert::Options {
        let has_external_secrets = self.output.has_external_secrets();
        davit_convert::Options {
            has_external_secrets,
            skips_content: self.no_upload,
            ..self.programs.options(&self.conversion, like_k8ify)
        }
    }
}
