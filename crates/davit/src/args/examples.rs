//! The examples at the end of each command's help.

pub(super) const DAVIT: &str = "As in Compose, the flags for the project and the cluster may stand before the command.

Examples:
  davit up
  davit -f compose.yaml -p shop --context staging diff
  davit convert && kubectl apply -f manifests/
  davit help up";

pub(super) const UP: &str = "Examples:
  davit up                            # then follows the logs and forwards the ports
  davit up -d                         # returns once all is ready
  davit up -d -E prod --context prod  # with compose.prod.yaml
  davit up -d --ref pr-12             # a second copy, whose names end in -pr-12
  davit up -d -n pr-12 --data-from main --expires 3d
  davit up -d web --scale web=3";

pub(super) const DIFF: &str = "Examples:
  davit diff -E prod
  davit diff --exit-code              # exits with 3 if anything would change";

pub(super) const DOWN: &str = "Examples:
  davit down                          # keeps the volumes
  davit down --ref pr-12 -v --yes     # removes a preview with its data
  davit down --expired                # likewise each whose time is over";

pub(super) const HISTORY: &str = "Examples:
  davit history
  davit history -p shop               # needs no Compose file";

pub(super) const ROLLBACK: &str = "Examples:
  davit rollback
  davit rollback 4";

pub(super) const PS: &str = "Examples:
  davit ps
  davit ps -a --format json           # with finished Jobs";

pub(super) const LOGS: &str = "Examples:
  davit logs migrate
  davit logs -f --tail 20 web worker";

pub(super) const STATS: &str = "Examples:
  davit stats
  davit stats --no-stream db";

pub(super) const TOP: &str = "Examples:
  davit top worker";

pub(super) const EVENTS: &str = "Examples:
  davit events --no-stream worker     # what has happened lately
  davit events --since 10m --json     # and all that follows";

pub(super) const IMAGES: &str = "Examples:
  davit images";

pub(super) const LS: &str = "Examples:
  davit ls
  davit ls -a -n shop                 # one namespace, with the copies that are down";

pub(super) const OUTDATED: &str = "Examples:
  davit outdated
  davit outdated --exit-code          # exits with 3 if a tag has moved";

pub(super) const EXEC: &str = "Examples:
  davit exec db psql -U postgres
  davit exec -T db pg_dump -U postgres shop >shop.sql";

pub(super) const RUN: &str = "Examples:
  davit run --rm web python manage.py shell
  davit run --rm -v ./out:/out web report   # what it writes comes back";

pub(super) const CP: &str = "Examples:
  davit cp web:/var/log/app.log .
  davit cp fixtures/. web:/app/data   # the folder's content";

pub(super) const RESTART: &str = "Examples:
  davit restart web
  davit restart migrate               # runs a Job again";

pub(super) const STOP: &str = "Examples:
  davit stop worker";

pub(super) const KILL: &str = "Examples:
  davit kill worker
  davit kill -s SIGHUP proxy";

pub(super) const RM: &str = "Examples:
  davit rm --stop worker";

pub(super) const WAIT: &str = "Examples:
  davit wait tests";

pub(super) const SCALE: &str = "Examples:
  davit scale worker=3";

pub(super) const START: &str = "Examples:
  davit start worker";

pub(super) const FORWARD: &str = "Examples:
  davit forward
  davit forward db --publish 15432:5432";

pub(super) const WATCH: &str = "Examples:
  davit watch web
  davit up --watch                    # with the logs too";

pub(super) const VOLUMES: &str = "Examples:
  davit volumes list
  davit volumes import --from-docker  # all volumes of the project that Docker has
  davit volumes export data -o data.tar
  davit volumes import data data.tar --replace";

pub(super) const BACKUP: &str = "Examples:
  davit backup create
  davit backup verify                 # proves that the newest backup restores
  davit backup list
  davit backup restore 1a2b3c4d --volume uploads";

pub(super) const LOCK: &str = "Examples:
  davit lock                          # adds the images that the lock lacks
  davit lock --update db              # moves the tag of one service's image
  davit lock --check                  # for CI; asks no registry";

pub(super) const BUILD: &str = "Examples:
  davit build
  davit build web --push --registry registry.example.com/team";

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
  davit config prod --profile debug
  davit config --services";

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
