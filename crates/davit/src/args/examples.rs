//! The examples at the end of each command's help.

pub(super) const DAVIT: &str = "Examples:
  davit convert && kubectl apply -f manifests/
  davit explain
  davit help convert";

pub(super) const CONVERT: &str = "Examples:
  davit convert                       # compose.yaml to manifests/
  davit convert prod -o -             # with compose.prod.yaml, to standard output
  davit convert prod pr-12            # a second copy, whose names end in -pr-12
  davit convert --format helm -o chart
  davit convert --check               # fails if manifests/ is out of date";

pub(super) const RENDER: &str = "Examples:
  davit render blocks.yaml --set tag=1.4
  davit render blocks.yaml --values values.yaml --freeze hash -o rendered";

pub(super) const EXPLAIN: &str = "Examples:
  davit explain prod
  davit explain --format mermaid
  davit explain --object deployment/web";

pub(super) const CONFIG: &str = "Examples:
  davit config prod --profile debug";

pub(super) const PREVIEW: &str = "Examples:
  davit preview manifests/db-statefulset.yaml
  davit convert -o - | davit preview - --diff";

pub(super) const INSTALL: &str = "Examples:
  davit install --image \"$IMAGE\" | kubectl apply -f -
  davit install --image \"$IMAGE\" --format helm -o operator-chart";

pub(super) const OPERATOR: &str = "The Deployment that `davit install` prints runs this command.";

pub(super) const SNAPSHOTS: &str = "Examples:
  davit snapshots list -A
  davit snapshots prune --keep 3 --dry-run";

pub(super) const COMPLETIONS: &str = "Examples:
  davit completions bash >davit.bash  # and source that in ~/.bashrc
  davit completions zsh >_davit       # in a folder of $fpath";

pub(super) const MAN: &str = "Examples:
  davit man >davit.1                  # and read it with `man ./davit.1`";

pub(super) const SCHEMA: &str = "Examples:
  davit schema blocks >blocks.schema.json";
