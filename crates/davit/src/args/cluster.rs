//! The commands that are about a cluster.

use std::net::SocketAddr;
use std::path::PathBuf;

use clap::{Args, Subcommand};
use davit_operator::{NAMESPACE, TemplateKind};

use super::output::Format;
use super::{image, namespace};

#[derive(Args)]
pub(crate) struct Install {
    /// The operator's image, built from the Dockerfile
    #[arg(long, value_parser = image, required_unless_present = "webhook_url")]
    pub(crate) image: Option<String>,
    /// Leave the Deployment out, for an operator that runs at this address outside the cluster
    #[arg(long, value_name = "URL", conflicts_with_all = ["image", "cert_manager"], value_parser = https_url)]
    pub(crate) webhook_url: Option<String>,
    /// Let the operator read all Secrets, so that it can freeze the labelled ones
    #[arg(long)]
    pub(crate) secrets: bool,
    #[command(flatten)]
    pub(crate) kinds: Kinds,
    /// Have cert-manager issue the certificate
    #[arg(long)]
    pub(crate) cert_manager: bool,
    /// Let OpenShift choose the user that the operator runs as
    #[arg(long)]
    pub(crate) openshift: bool,
    /// Serve only the namespaces with the label davit.dev/operator=enabled
    #[arg(long)]
    pub(crate) opt_in: bool,
    /// How many snapshots of each map stay, used or not [default: 10]
    #[arg(long, value_name = "N", conflicts_with = "webhook_url", value_parser = clap::value_parser!(u16).range(1..))]
    pub(crate) keep: Option<u16>,
    /// The number of the operator's pods [default: 2]
    #[arg(long, value_name = "N", conflicts_with = "webhook_url", value_parser = clap::value_parser!(u16).range(1..))]
    pub(crate) replicas: Option<u16>,
    /// The port of its pods that the API server connects to; a private GKE cluster allows 10250 [default: 8443]
    #[arg(long, value_name = "PORT", conflicts_with = "webhook_url", value_parser = webhook_port)]
    pub(crate) webhook_port: Option<u16>,
    /// What each pod requests [default: cpu=50m,memory=64Mi]
    #[arg(long, value_name = "RESOURCE=QUANTITY", value_delimiter = ',', conflicts_with = "webhook_url", value_parser = quantity)]
    pub(crate) requests: Vec<(String, String)>,
    /// The limits of each pod [default: memory=512Mi]
    #[arg(long, value_name = "RESOURCE=QUANTITY", value_delimiter = ',', conflicts_with = "webhook_url", value_parser = quantity)]
    pub(crate) limits: Vec<(String, String)>,
    /// What to write
    #[arg(long, default_value = "yaml")]
    pub(crate) format: Format,
    /// The folder to write to, or - for standard output [default: -; davit-operator for a chart or Kustomize]
    #[arg(short, long, value_name = "DIR")]
    pub(crate) output: Option<PathBuf>,
}

#[derive(Args)]
pub(crate) struct Kinds {
    /// A further kind whose pods are pinned; PATH leads to its pod template [default: spec.template]
    #[arg(
        long = "pod-template",
        value_name = "GROUP/VERSION/PLURAL[=PATH]",
        value_delimiter = ',',
        env = "DAVIT_POD_TEMPLATES"
    )]
    pub(crate) templates: Vec<TemplateKind>,
}

#[derive(Args)]
pub(crate) struct Operator {
    #[command(flatten)]
    pub(crate) access: Access,
    /// Where the lease and the certificate are kept
    #[arg(short, long, default_value = NAMESPACE, env = "DAVIT_NAMESPACE", value_parser = namespace)]
    pub(crate) namespace: String,
    /// Where the webhooks listen, with TLS
    #[arg(long, value_name = "ADDRESS", default_value = "[::]:8443", env = "DAVIT_LISTEN")]
    pub(crate) listen: SocketAddr,
    /// Where /healthz, /readyz and /metrics listen
    #[arg(long, value_name = "ADDRESS", default_value = "[::]:8080", env = "DAVIT_METRICS_LISTEN")]
    pub(crate) metrics_listen: SocketAddr,
    /// Freeze labelled Secrets too
    #[arg(long, env = "DAVIT_SECRETS")]
    pub(crate) secrets: bool,
    #[command(flatten)]
    pub(crate) kinds: Kinds,
    /// Serve only the namespaces with the label davit.dev/operator=enabled
    #[arg(long, env = "DAVIT_OPT_IN")]
    pub(crate) opt_in: bool,
    /// How many snapshots of each map stay, used or not
    #[arg(long, value_name = "N", default_value_t = 10, env = "DAVIT_KEEP", value_parser = clap::value_parser!(u16).range(1..))]
    pub(crate) keep: u16,
    /// Only read the certificate, which cert-manager keeps
    #[arg(long, env = "DAVIT_CERT_MANAGER")]
    pub(crate) cert_manager: bool,
    /// For how long one certificate is served
    #[arg(long, value_name = "SECONDS", default_value_t = 30 * 86_400, env = "DAVIT_ROTATE_AFTER")]
    #[arg(value_parser = clap::value_parser!(u64).range(10..=90 * 86_400))]
    pub(crate) rotate_after: u64,
}

#[derive(Args, Clone)]
pub(crate) struct Access {
    /// The kubeconfig file, in place of $KUBECONFIG or ~/.kube/config
    #[arg(long, global = true, value_name = "FILE")]
    pub(crate) kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context, in place of its current one
    #[arg(long, global = true, value_name = "NAME")]
    pub(crate) context: Option<String>,
}

#[derive(Args)]
pub(crate) struct Snapshots {
    #[command(subcommand)]
    pub(crate) action: SnapshotAction,
    #[command(flatten)]
    pub(crate) access: Access,
    /// The namespace, in place of the context's
    #[arg(short, long, global = true, value_parser = namespace)]
    pub(crate) namespace: Option<String>,
}

#[derive(Subcommand)]
pub(crate) enum SnapshotAction {
    /// Show each snapshot, and who uses it
    List(Selection),
    /// Compare two snapshots; of Secrets, only say which keys differ
    Diff {
        /// NAME, configmap/NAME or secret/NAME
        old: String,
        /// Likewise
        new: String,
    },
    /// Delete the old snapshots that nothing uses
    Prune {
        #[command(flatten)]
        selection: Selection,
        /// How many of each name stay, used or not
        #[arg(long, value_name = "N", default_value_t = 10)]
        keep: usize,
        /// Only say what would be deleted
        #[arg(long)]
        dry_run: bool,
    },
}

#[derive(Args)]
pub(crate) struct Selection {
    /// Only the snapshots of these maps
    #[arg(value_name = "NAME")]
    pub(crate) sources: Vec<String>,
    /// In every namespace
    #[arg(short = 'A', long, conflicts_with = "namespace")]
    pub(crate) all_namespaces: bool,
    #[command(flatten)]
    pub(crate) kinds: Kinds,
}

fn https_url(text: &str) -> Result<String, &'static str> {
    text.starts_with("https://").then(|| text.to_owned()).ok_or("the API server calls a webhook only over https://")
}

fn webhook_port(text: &str) -> Result<u16, &'static str> {
    let port = text.parse().ok().filter(|port| *port >= 1024 && *port != 8080);
    port.ok_or("the operator is not root, so it takes a port from 1024 to 65535; 8080 is that of its metrics")
}

fn quantity(text: &str) -> Result<(String, String), &'static str> {
    let is_legal = |(name, quantity): &(&str, &str)| match *name {
        "cpu" => quantity.trim_end_matches('m').parse::<f64>().is_ok_and(|count| count > 0.0 && count.is_finite()),
        "memory" | "ephemeral-storage" => {
            let number = quantity.trim_end_matches('i').trim_end_matches(['k', 'K', 'M', 'G', 'T']);
            number.parse::<f64>().is_ok() && davit_convert::parse_size(quantity).is_some()
        }
        _ => false,
    };
    let (name, quantity) = text.split_once('=').filter(is_legal).ok_or("write it as cpu=100m or memory=256Mi")?;
    Ok((name.into(), quantity.into()))
}
