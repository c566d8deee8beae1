//! The command line as it is typed.

pub(crate) mod cluster;
mod examples;
pub(crate) mod output;

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};

use self::output::Output;

/// Turns a Compose file into Kubernetes objects that behave the same way.
#[derive(Parser)]
#[command(name = "davit", version, after_help = examples::DAVIT)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) command: Command,
    /// How messages are printed on standard error
    #[arg(long, global = true, value_name = "FORMAT", default_value = "human", display_order = 100)]
    pub(crate) message_format: MessageFormat,
    /// Fail on warnings
    #[arg(long, global = true, display_order = 101)]
    pub(crate) strict: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum MessageFormat {
    Human,
    /// One JSON object a line
    Json,
}

#[derive(Subcommand)]
#[command(defer = true)]
pub(crate) enum Command {
    /// Write Kubernetes manifests for a Compose project
    #[command(after_help = examples::CONVERT)]
    Convert(Convert),
    /// Write Kubernetes manifests for block files
    #[command(after_help = examples::RENDER)]
    Render(Render),
    /// Say what each service, volume and key becomes, and why
    #[command(after_help = examples::EXPLAIN)]
    Explain(Explain),
    /// Print the resolved project, as `docker compose config --format json` does
    #[command(after_help = examples::CONFIG)]
    Config(Load),
    /// Print the pod of each replica of the StatefulSets in a manifest
    #[command(after_help = examples::PREVIEW)]
    Preview(Preview),
    /// Print the operator's manifests, for `kubectl apply -f -`
    #[command(after_help = examples::INSTALL)]
    Install(cluster::Install),
    /// Run the webhooks and controllers
    #[command(after_help = examples::OPERATOR)]
    Operator(cluster::Operator),
    /// List, compare and clean up frozen configuration in a cluster
    #[command(after_help = examples::SNAPSHOTS)]
    Snapshots(cluster::Snapshots),
    /// Print the completions for a shell
    #[command(after_help = examples::COMPLETIONS)]
    Completions { shell: clap_complete::Shell },
    /// Print the manual page
    #[command(after_help = examples::MAN)]
    Man,
    /// Print a JSON Schema for editors
    #[command(after_help = examples::SCHEMA)]
    Schema {
        #[arg(value_name = "compose|blocks")]
        file: SchemaOf,
    },
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum SchemaOf {
    /// `x-davit` in a Compose file
    Compose,
    /// A block file
    Blocks,
}

#[derive(Args)]
pub(crate) struct Preview {
    /// Manifests, or - for standard input
    #[arg(value_name = "FILE", required = true)]
    pub(crate) files: Vec<PathBuf>,
    /// Show only the fields in which the pods differ
    #[arg(long)]
    pub(crate) diff: bool,
}

#[derive(Args)]
pub(crate) struct Convert {
    #[command(flatten)]
    pub(crate) conversion: Conversion,
    #[command(flatten)]
    pub(crate) output: Output,
    /// Restart the pods that run this image, which has changed under its old name
    #[arg(long = "modified-image", value_name = "IMAGE")]
    pub(crate) modified_images: Vec<String>,
    /// Run the programs that `converter` labels name; `--compat k8ify` does too
    #[arg(long)]
    pub(crate) allow_exec: bool,
    /// How long such a program may run
    #[arg(long, value_name = "SECONDS", default_value_t = 60)]
    pub(crate) exec_timeout: u64,
}

#[derive(Args)]
pub(crate) struct Render {
    /// Block files, or - for standard input; later ones are laid over earlier
    #[arg(value_name = "FILE", required = true)]
    pub(crate) files: Vec<PathBuf>,
    #[command(flatten)]
    pub(crate) blocks: Blocks,
    /// What to make of the ConfigMaps and Secrets that pods read
    #[arg(long, default_value = "off")]
    pub(crate) freeze: Freeze,
    /// The namespace of the objects that name none
    #[arg(short, long, value_parser = namespace)]
    pub(crate) namespace: Option<String>,
    #[command(flatten)]
    pub(crate) output: Output,
    /// Print the file and line that gave each field of this object its value
    #[arg(long, value_name = "KIND/NAME")]
    pub(crate) explain: Option<String>,
}

#[derive(Args)]
pub(crate) struct Blocks {
    /// A YAML file for `$(values.…)`; later ones are laid over earlier
    #[arg(long = "values", value_name = "FILE")]
    pub(crate) value_files: Vec<PathBuf>,
    /// One value for `$(values.…)`, which beats the files
    #[arg(long = "set", value_name = "PATH=VALUE", value_parser = assignment)]
    pub(crate) assignments: Vec<String>,
    /// Pass fields that davit does not know, for a cluster that is newer than it
    #[arg(long)]
    pub(crate) allow_unknown_fields: bool,
}

#[derive(Args)]
pub(crate) struct Explain {
    #[command(flatten)]
    pub(crate) conversion: Conversion,
    /// In words, or as a diagram
    #[arg(long, default_value = "text")]
    pub(crate) format: ExplainFormat,
    /// Print the file and line that gave each field of this object its value
    #[arg(long, value_name = "KIND/NAME", conflicts_with = "format")]
    pub(crate) object: Option<String>,
    /// List every label, or how far each Compose key is carried over, in Markdown; needs no project
    #[arg(long = "reference", value_name = "PAGE")]
    pub(crate) page: Option<Page>,
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Page {
    Labels,
    Keys,
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum ExplainFormat {
    Text,
    Mermaid,
}

#[derive(Args)]
pub(crate) struct Conversion {
    #[command(flatten)]
    pub(crate) load: Load,
    /// Make a further copy, such as a branch's preview, whose names end in this
    #[arg(value_name = "REF")]
    pub(crate) git_ref: Option<String>,
    /// The namespace to write into every object
    #[arg(short, long, value_parser = namespace)]
    pub(crate) namespace: Option<String>,
    /// The image to run for a service
    #[arg(long = "image", value_name = "SERVICE=IMAGE", value_parser = service_image)]
    pub(crate) images: Vec<(String, String)>,
    /// The busybox image of the containers that wait and prepare volumes
    #[arg(long, value_name = "IMAGE", value_parser = image)]
    pub(crate) helper_image: Option<String>,
    /// What to do with bind mounts that have no label [default: ignore]
    #[arg(long)]
    pub(crate) binds: Option<Binds>,
    /// What to make of the ConfigMaps and Secrets that pods read [default: hash; off with `--compat k8ify`]
    #[arg(long)]
    pub(crate) freeze: Option<Freeze>,
    /// Leave host names that had to change as they are written
    #[arg(long)]
    pub(crate) keep_hosts: bool,
    /// Keep services apart as their Compose networks do
    #[arg(long)]
    pub(crate) network_policies: bool,
    /// Write the full names of images from Docker Hub, as CRI-O needs them
    #[arg(long)]
    pub(crate) qualify_images: bool,

    /// For OpenShift, which chooses the users of davit's own containers itself; implies --qualify-images
    #[arg(long)]
    pub(crate) openshift: bool,

    /// With `--compat k8ify`, carry this Compose key although k8ify ignores it
    #[arg(long, value_name = "KEY", value_delimiter = ',')]
    pub(crate) carry: Vec<String>,
    #[command(flatten)]
    pub(crate) blocks: Blocks,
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

#[derive(Args)]
pub(crate) struct Load {
    /// Merge compose.ENV.yaml or compose-ENV.yaml in place of the override file
    #[arg(value_name = "ENV", value_parser = environment)]
    pub(crate) environment: Option<String>,
    /// A Compose file, or - for standard input; later ones are merged over earlier
    #[arg(short, long = "file", value_name = "FILE")]
    pub(crate) files: Vec<PathBuf>,
    /// Also take the services of this profile
    #[arg(long = "profile", value_name = "NAME")]
    pub(crate) profiles: Vec<String>,
    /// Read variables from this file in place of .env
    #[arg(long = "env-file", value_name = "FILE")]
    pub(crate) env_files: Vec<PathBuf>,
    /// The project's folder, from which relative paths count [default: that of the first Compose file]
    #[arg(long, value_name = "DIR")]
    pub(crate) project_directory: Option<PathBuf>,

    /// The project's name
    #[arg(short, long, value_name = "PROJECT")]
    pub(crate) project_name: Option<String>,
    /// Add this file's variables to the environment, where they are not set; the earliest file wins
    #[arg(long = "shell-env-file", value_name = "FILE")]
    pub(crate) shell_env_files: Vec<PathBuf>,
    /// Whose files, names and defaults to use
    #[arg(long)]
    pub(crate) compat: Option<Compat>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum Compat {
    /// k8ify's, to take over what it deployed
    K8ify,
    /// davit's own
    None,
}

fn environment(text: &str) -> Result<String, &'static str> {
    if text.contains(['/', '\\']) || text.ends_with(".yaml") || text.ends_with(".yml") {
        return Err("ENV is a name such as `prod`; to name a file, use `-f FILE`");
    }
    Ok(text.to_owned())
}

fn namespace(text: &str) -> Result<String, &'static str> {
    let is_legal = davit_object::names::is_dns_label(text);
    is_legal.then(|| text.to_owned()).ok_or("a namespace has at most 63 lower-case letters, digits and `-`")
}

fn image(text: &str) -> Result<String, &'static str> {
    let is_legal = davit_object::names::is_image(text);
    is_legal.then(|| text.to_owned()).ok_or("this is not the name of an image; is a variable in it empty?")
}

fn service_image(text: &str) -> Result<(String, String), &'static str> {
    let (service, name) = text.split_once('=').ok_or("write it as SERVICE=IMAGE")?;
    Ok((service.to_owned(), image(name)?))
}

fn assignment(text: &str) -> Result<String, &'static str> {
    text.contains('=').then(|| text.to_owned()).ok_or("write it as PATH=VALUE")
}
