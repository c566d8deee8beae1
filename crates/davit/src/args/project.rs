//! The flags with which a project is read and converted.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use davit_convert::Trusted;

use super::help::{DATA, IMAGES, K8IFY, OBJECTS, PREVIEWS, PROJECT};
use super::{image, namespace};

// `convert`'s two arguments.
#[derive(Args)]
pub(crate) struct Positional {
    #[command(flatten)]
    pub(crate) environment: EnvironmentArgument,
    /// The same as --ref
    #[arg(id = "ref_argument", value_name = "REF", conflicts_with = "git_ref")]
    pub(crate) git_ref: Option<String>,
}

#[derive(Args)]
pub(crate) struct EnvironmentArgument {
    /// The same as --environment
    #[arg(id = "environment_argument", value_name = "ENV", value_parser = environment, conflicts_with = "environment")]
    pub(crate) name: Option<String>,
}

// What says which application is meant.
#[derive(Args, Clone)]
pub(crate) struct Selection {
    #[command(flatten)]
    pub(crate) load: Load,
    /// A further copy, such as a branch's preview, whose names end in this [env: DAVIT_REF]
    #[arg(long = "ref", value_name = "REF", help_heading = PREVIEWS)]
    pub(crate) git_ref: Option<String>,
    /// The namespace [default: `x-davit.namespace`; in a cluster then the context's, then the project's name]
    #[arg(short, long, value_parser = namespace, help_heading = None)]
    pub(crate) namespace: Option<String>,
}

// The flags of the commands whose objects are really used.
#[derive(Args, Clone)]
pub(crate) struct Programs {
    /// Restart the pods that run this image, which has changed under its old name
    #[arg(long = "modified-image", value_name = "IMAGE", help_heading = IMAGES)]
    pub(crate) modified_images: Vec<String>,
    /// Run the programs that `x-davit.variables` and `converter` labels name
    #[arg(long, conflicts_with = "untrusted", help_heading = PROJECT)]
    pub(crate) allow_exec: bool,
    /// How long such a program may run
    #[arg(long, value_name = "SECONDS", default_value_t = 60, help_heading = PROJECT)]
    pub(crate) exec_timeout: u64,
}

#[derive(Args, Clone)]
pub(crate) struct Conversion {
    #[command(flatten)]
    pub(crate) selection: Selection,
    /// The image to run for a service
    #[arg(long = "image", value_name = "SERVICE=IMAGE", value_parser = service_image, help_heading = IMAGES)]
    pub(crate) images: Vec<(String, String)>,
    /// Neither read nor write davit.lock, and ask no registry
    #[arg(long, help_heading = IMAGES)]
    pub(crate) no_lock: bool,
    /// The busybox image of the containers that wait and prepare volumes
    #[arg(long, value_name = "IMAGE", value_parser = image, help_heading = IMAGES)]
    pub(crate) helper_image: Option<String>,
    /// Treat volumes and bind mounts as Docker does [default, except in `convert` of a project with k8ify's labels]
    #[arg(long, overrides_with = "no_auto", help_heading = K8IFY)]
    pub(crate) auto: bool,
    /// Follow k8ify's rules for storage, in which only labels decide
    #[arg(long, help_heading = K8IFY)]
    pub(crate) no_auto: bool,
    /// The size of each volume that has no label for it [default: 1Gi]
    #[arg(long, value_name = "SIZE", value_parser = size, help_heading = DATA)]
    pub(crate) volume_size: Option<i64>,
    /// What to do with bind mounts that have no label [default: as Docker would; ignore with `--no-auto`]
    #[arg(long, help_heading = K8IFY)]
    pub(crate) binds: Option<Binds>,
    /// What to make of the ConfigMaps and Secrets that pods read [default: hash; off with `--compat k8ify`]
    #[arg(long, help_heading = OBJECTS)]
    pub(crate) freeze: Option<Freeze>,
    /// What keeps the order of `depends_on` [default: pods; none where davit applies the objects itself]
    #[arg(long, help_heading = OBJECTS)]
    pub(crate) waits: Option<Waits>,
    /// Leave host names that had to change as they are written
    #[arg(long, help_heading = OBJECTS)]
    pub(crate) keep_hosts: bool,
    /// Keep services apart as their Compose networks do [default, except with `--compat k8ify`]
    #[arg(long, overrides_with = "no_network_policies", help_heading = OBJECTS)]
    pub(crate) network_policies: bool,
    /// Let every pod of the cluster connect to every service
    #[arg(long, help_heading = OBJECTS)]
    pub(crate) no_network_policies: bool,
    /// Write the full names of images from Docker Hub, as CRI-O needs them
    #[arg(long, help_heading = IMAGES)]
    pub(crate) qualify_images: bool,

    /// For OpenShift, which chooses the users of davit's own containers itself; implies --qualify-images
    #[arg(long, help_heading = OBJECTS)]
    pub(crate) openshift: bool,

    /// With `--compat k8ify`, carry this Compose key although k8ify ignores it
    #[arg(long, value_name = "KEY", value_delimiter = ',', help_heading = K8IFY)]
    pub(crate) carry: Vec<String>,
    #[command(flatten)]
    pub(crate) blocks: Blocks,
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Waits {
    /// Each pod waits for its dependencies in an init container
    Pods,
    /// No pod waits; `davit up` starts them in order
    None,
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Binds {
    /// Leave them out, each with a warning
    Ignore,
    /// Make ConfigMaps of the project's files, and volumes of its data folders
    Carry,
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Freeze {
    /// Immutable, and named after their content
    Hash,
    /// MutableMaps in place of ConfigMaps, for the operator
    Maps,
    /// Plain names
    Off,
}

#[derive(Args, Clone)]
pub(crate) struct Load {
    /// Merge compose.ENV.yaml or compose-ENV.yaml in place of the override file [env: DAVIT_ENVIRONMENT]
    #[arg(short = 'E', long, value_name = "ENV", value_parser = environment, help_heading = None)]
    pub(crate) environment: Option<String>,
    /// A Compose file, or - for standard input; later ones are merged over earlier
    #[arg(short, long = "file", value_name = "FILE", help_heading = None)]
    pub(crate) files: Vec<PathBuf>,
    /// Also take the services of this profile
    #[arg(long = "profile", value_name = "NAME", help_heading = PROJECT)]
    pub(crate) profiles: Vec<String>,
    /// Read variables from this file in place of .env
    #[arg(long = "env-file", value_name = "FILE", help_heading = PROJECT)]
    pub(crate) env_files: Vec<PathBuf>,
    /// The project's folder, from which relative paths count [default: that of the first Compose file]
    #[arg(long, value_name = "DIR", help_heading = PROJECT)]
    pub(crate) project_directory: Option<PathBuf>,

    /// The project's name
    #[arg(short, long, value_name = "PROJECT", help_heading = PROJECT)]
    pub(crate) project_name: Option<String>,
    /// Add this file's variables to the environment, where they are not set; the earliest file wins
    #[arg(long = "shell-env-file", value_name = "FILE", help_heading = PROJECT)]
    pub(crate) shell_env_files: Vec<PathBuf>,
    /// For a stranger's project: read nothing outside its folder, and refuse privileges and all that reaches into production
    #[arg(long, help_heading = PREVIEWS)]
    pub(crate) untrusted: bool,
    /// With --untrusted, allow this, such as variable=TAG or secret=test-login
    #[arg(long, value_name = "KIND=NAME", value_delimiter = ',', requires = "untrusted", value_parser = Trusted::parse, help_heading = PREVIEWS)]
    pub(crate) trust: Vec<(Trusted, String)>,
    /// Whose files, names and defaults to use
    #[arg(long, help_heading = K8IFY)]
    pub(crate) compat: Option<Compat>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum Compat {
    /// k8ify's, to take over what it deployed
    K8ify,
    /// davit's own
    None,
}

#[derive(Args, Clone)]
pub(crate) struct Blocks {
    /// A YAML file for `$(values.…)`; later ones are laid over earlier
    #[arg(long = "values", value_name = "FILE", help_heading = OBJECTS)]
    pub(crate) value_files: Vec<PathBuf>,
    /// One value for `$(values.…)`, which beats the files
    #[arg(long = "set", value_name = "PATH=VALUE", value_parser = assignment, help_heading = OBJECTS)]
    pub(crate) assignments: Vec<String>,
    /// A secret text for the hashes in Secrets' names, so that nobody can test guesses at a password against them
    #[arg(long, value_name = "TEXT", env = "DAVIT_SALT", hide_env_values = true, help_heading = OBJECTS)]
    pub(crate) salt: Option<String>,
    /// Pass fields that davit does not know, for a cluster that is newer than it
    #[arg(long, help_heading = OBJECTS)]
    pub(crate) allow_unknown_fields: bool,
}

impl Positional {
    pub(crate) fn settle(&self, selection: &mut Selection) {
        self.environment.settle(&mut selection.load);
        selection.git_ref = self.git_ref.clone().or(selection.git_ref.take());
    }
}

impl EnvironmentArgument {
    pub(crate) fn settle(&self, load: &mut Load) {
        load.environment = self.name.clone().or(load.environment.take());
    }
}

fn environment(text: &str) -> Result<String, &'static str> {
    if text.contains(['/', '\\']) || text.ends_with(".yaml") || text.ends_with(".yml") {
        return Err("ENV is a name such as `prod`; to name a file, use `-f FILE`");
    }
    Ok(text.to_owned())
}

fn size(text: &str) -> Result<i64, &'static str> {
    davit_convert::parse_size(text).ok_or("write a size such as `10Gi`")
}

fn service_image(text: &str) -> Result<(String, String), &'static str> {
    let (service, name) = text.split_once('=').ok_or("write it as SERVICE=IMAGE")?;
    Ok((service.to_owned(), image(name)?))
}

fn assignment(text: &str) -> Result<String, &'static str> {
    text.contains('=').then(|| text.to_owned()).ok_or("write it as PATH=VALUE")
}
