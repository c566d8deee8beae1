# shellcheck shell=busybox disable=SC2016,SC2034,SC2086,SC2154,SC2164
# Saves one part of a backup: `files` NAME FOLDER DUMPED, or `dump` NAME FILE TAGS. It follows restic.sh, databases.sh and dumped.sh.
# restic also keeps a snapshot that is partial, so only those count that a snapshot with the tag `complete` names.
# Each part leaves a receipt. The part that finds all receipts writes that snapshot, and prunes.
kind=$1 name=$2
part=$kind-$name

# The names of the Jobs of one backup end in the same time: in minutes from a CronJob, and in seconds from `backup create`.
number=$(echo "$DAVIT_JOB" | sed 's/.*-//')
case $(echo "$number" | tr 0-9 x) in
  xxxxxxxx) seconds=$((number * 60)) patience=35m delay=$(($(od -A n -N 1 -t u1 /dev/urandom) / 2)) ;;
  xxxxxxxxxx) seconds=$number patience=20s delay=0 ;;
  *) seconds=$(date +%s) patience=20s delay=0 ;;
esac
backup=$(date -d "@$seconds" +%Y%m%d-%H%M%S)

# `unlock` removes only the locks that have not been renewed for 30 minutes.
open_repository() {
  first_attempt unlock
  # Two programs that create a repository at once damage it. So only one part does, and after a random delay.
  if [ $code = 10 ] && [ "$DAVIT_CREATES" ]; then
    sleep $delay
    attempt init
    [ $code = 0 ] || { cp .said .refusal; attempt unlock; [ $code = 0 ] || { code=1; mv .refusal .said; }; }
  fi
  deadline=$(($(date +%s) + 600))
  while [ $code = 10 ] && [ "$(date +%s)" -lt $deadline ]; do
    sleep 2
    first_attempt unlock 2>/dev/null
  done
  check
}

store() {
  set -- backup --host "$source" --time "$(date -d "@$seconds" '+%F %T')" --tag "davit,layout=1,backup=$backup" "$@"
  attempt --retry-lock $patience "$@"
  [ $code != 11 ] || { attempt unlock; attempt "$@"; }
}

# Stores a note of which the tags matter. Its second line has the values that davit has generated for the project.
store_note() { store --stdin-filename "$1" --tag "$2" --stdin-from-command -- sh -c 'printf "%s\n" "$0" "$DAVIT_GENERATED"' "$2" >.note; }

save_files() {
  root=/volumes/$name folder=$1 dumped=$2
  if [ -e "$root/.davit-old" ] || [ -e "$root/.davit-ready" ]; then stop "The volume's files are half replaced. Run davit start."; fi
  top=
  [ ! -d "$root/$folder" ] || top=$(stat -c %u:%g:%a "$root/$folder")
  set -- --tag "files=$name,folder=$folder,top=$top" --exclude "$root/lost+found" --exclude "$root/.davit-*"
  (cd "$root"; databases) >.found
  : >.watched
  while IFS=' ' read -r program path; do
    pattern=$root$(printf '%s\n' "$path" | cut -c 2- | sed 's/[[*?\\]/\\&/g')
    if ! is_dumped "$program" "$path"; then
      printf '%s %s\n' "$program" "$path" >>.watched
    elif [ -d "$root/$path" ]; then
      set -- "$@" --exclude "$pattern/*"
    else
      for ending in '' -wal -shm -journal .wal; do set -- "$@" --exclude "$pattern$ending"; done
    fi
  done <.found

  # A later try reads only what has changed, and so is more likely to find the databases at rest.
  for _ in 1 2 3; do
    (cd "$root"; stamps) <.watched >.before
    # Some disks keep times only to the second.
    [ ! -s .before ] || sleep 1
    store "$@" "$root"
    check
    changed=$( (cd "$root"; stamps) <.watched | changed_since .before | sed -n "1,3s|^[.]/$folder/||; 1,3p")
    [ "$changed" ] || break
  done
  [ -z "$changed" ] || stop "These files are a database that changed each time they were read, so a copy of them would not be sound:$IFS$changed"
  cut -d ' ' -f 2- .watched | sed -n "1,3s|^[.]/$folder/||; 1,3p" | while read -r path; do
    say "note: $path is a database. It did not change while it was read, so its copy is sound."
  done
}

# restic saves nothing if this fails.
READ='exec </davit-pipe/pipe; dd bs=1 count=1 of=.first 2>/dev/null; [ -s .first ] && cat .first - && [ "$(cat /davit-pipe/status)" = 0 ]'
save_dump() {
  store --tag "dump=$name,$2" --stdin-filename "$1" --stdin-from-command -- sh -c "$READ"
  status=$(cat /davit-pipe/status 2>/dev/null || :)
  said=$(tail -n 8 /davit-pipe/said 2>/dev/null | cut -c 1-400 || :)
  if [ $code != 0 ] && grep -q 'command failed' .said; then
    [ "$status" ] || stop "The dump program was killed. It may need a higher x-davit.backup.memoryLimit."
    [ "$status" = 0 ] || stop "The dump program has failed with exit code $status.$IFS$said"
    stop "The dump is empty.$IFS$said"
  fi
  check
}

# Writes a line for each of this installation's snapshots: its id and its tags, each with a comma after it.
read_records() {
  attempt snapshots --no-lock --json --host "$source" --tag davit,layout=1 >/dev/null
  check
  sed 's/{"time"/\n/g' .printed | sed -n 's/.*"tags":\[\([^]]*\)\].*"id":"\([0-9a-f]\{8\}\).*/\2,\1,/p' | tr -d '"' >.records
}
records() { { grep -F "$1" .records || [ $? = 1 ]; } | { grep -F "$2" || [ $? = 1 ]; }; }
saved_id() { sed -n 's/^snapshot \([0-9a-f]\{8\}\) saved$/\1/p' .printed | grep . || stop "restic has named no snapshot."; }

# Ends the script if a part is still missing.
complete_backup() {
  saved=$(saved_id)
  [ "$DAVIT_PARTS" = 1 ] || { store_note receipt "receipt=$part:$saved"; check; }
  read_records
  { echo "$part:$saved"; records ",backup=$backup," ,receipt= | sed 's/.*,receipt=\([^,]*\),.*/\1/'; } |
    awk -F : '!seen[$1]++ { print "saved=" $2 }' >.parts
  [ "$(wc -l <.parts)" -ge "$DAVIT_PARTS" ] || exit 0
  revision=$(set +u; echo "$DAVIT_REVISION")
  tags=complete,project=$DAVIT_PROJECT,environment=$DAVIT_ENVIRONMENT,namespace=$DAVIT_NAMESPACE,revision=$revision
  [ -z "$(set +u; echo "$DAVIT_GENERATED")" ] || tags=$tags,generated=true
  store_note complete "$tags,$(tr '\n' , <.parts | sed 's/,$//')"
  # Another part may have found all receipts too, and be pruning by now.
  if [ $code != 0 ]; then
    failure=$code
    cp .said .refusal
    read_records
    [ "$(records ",backup=$backup," ,complete,)" ] || { code=$failure; mv .refusal .said; check; }
  fi
  say "The backup is complete."
}

not_pruned() {
  # A lock passes, and the next backup prunes.
  [ $code = 11 ] || say "warning: Old backups were not pruned.$IFS$(tail -n 2 .said | cut -c 1-400)"
  exit 0
}

# `keep` is applied to the snapshots with the tag `complete`. A part goes with the last one that names it. Parts that none has
# ever named go after a day, since their backup may be running until then.
prune() {
  mv .records .earlier
  # Two parts may both have completed one backup, so restic's own --keep-last would count that twice.
  last=$({ echo "backup=$backup"; sed -n '/,complete,/s/.*,\(backup=[^,]*\),.*/\1/p' .earlier; } | sort -ru | sed -n "1,$DAVIT_LAST"'s/^/--keep-tag=/p')
  attempt forget --host "$source" --tag davit,layout=1,complete --group-by host --keep-tag "backup=$backup" $last $DAVIT_KEEP
  [ $code = 0 ] || not_pruned
  read_records
  # restic passes over a snapshot that it cannot read, whose parts would then seem to be unused.
  if [ -s .said ] || [ -z "$(records ",backup=$backup," ,complete,)" ]; then not_pruned; fi
  unused=$(awk -F , -v own="backup=$backup" -v old="backup=$(date -d "@$((seconds - 86400))" +%Y%m%d-%H%M%S)" '
    { for (i = 2; i < NF; i++) if ($i ~ /^backup=/) backup = $i }
    /,complete,/ { was_complete[backup] = backup != own }
    FILENAME == ".earlier" { next }
    /,complete,/ { for (i = 2; i < NF; i++) named[$i]; next }
    { backups[$1] = backup }
    END { for (id in backups) if (!(("saved=" id) in named) && (was_complete[backups[id]] || backups[id] <= old)) print id }
  ' .earlier .records)
  [ "$unused" ] || return 0
  attempt forget --prune $unused
  [ $code = 0 ] || not_pruned
}

save() {
  source=$(own_source)
  open_repository
  "save_$kind" "$3" "$4"
  complete_backup
  prune
}
supervise save "$@"
