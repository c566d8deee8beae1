# shellcheck shell=bash disable=SC2016
states() {
  $C ps "$@" --format json | python3 -c 'import json, sys
for row in map(json.loads, sys.stdin): print(*(row[key] for key in ("Service", "State", "Health", "ExitCode")))' | sort
}
is_healthy() { [[ $(states | grep -c ' healthy') == 3 ]]; }
mkdir -p in/sub && echo file >in/f && chmod 750 in/f && ln -s f in/link
up && soon is_healthy

step "ps lists services, states and exit codes"
$C ps --services; states -a; $C ps --status exited --services
step "logs has prefixes, tails, times and replicas"
$C logs my_db; $C logs --no-log-prefix --tail 2 my_db; $C logs --tail 0 my_db migrate; $C logs --no-log-prefix migrate
$C logs --since 1h --until 30m my_db; $C logs -t --index 1 migrate | tr 0-9 N
step "an unknown service is an error"
$C logs nobody; echo $?; $C stop nobody; echo $?; $C down nobody; echo $?; $C kill nobody
step "exec passes the exit code on"
inside my_db 'echo $WHO; echo hidden >&2; exit 7'
step "exec takes variables and a folder"
$C exec -T -e 'A=b $c' -e HOME -w /d my_db sh -c 'echo "$A $HOME $PWD" | tee row'; $C exec -T -w /d my_db env | grep odd
step "exec passes bytes unchanged"
printf 'a\r\n\0b' | $C exec -T my_db od -c
step "exec needs a container that runs"
$C exec -T --index 3 web true; echo $?; $C exec -T migrate true
step "run has the volumes, and passes the exit code on"
$C run --rm -T my_db sh -c 'cat /d/row; echo hidden >&2; printf "\r\n\0" | od -c; exit 5'
step "run takes input, variables, a user and a folder"
printf 'in\r\nput' | $C run --rm -T -e 'A=$(B)' -u 7:8 -w /tmp web sh -c 'cat; echo "$A $PWD $$"; id -u'
step "run has the variables of the service"
$C run --rm -T --no-deps my_db env | grep -E '^(WHO|odd)' | sort
step "run keeps the entrypoint of a service in a profile"
$C run --rm -T tool; $C run --rm -T tool other --help
step "cp copies files and folders in"
$C cp in my_db:/d && $C cp in/. my_db:/d/new && $C cp in/f my_db:/d/g && $C cp in/f my_db:d/in/sub &&
  inside my_db 'cd /d; find . | sort; cat g; stat -c %a g'
step "cp needs a source and a place"
$C cp in/f my_db:/d/none/f; echo $?; $C cp in my_db:/d/g; echo $?; $C cp my_db:/d/none out
step "cp copies files and folders out"
$C cp my_db:/d/in out && $C cp my_db:/d/in out && $C cp my_db:/d/g out && $C cp -L my_db:/d/in/link out/plain &&
  find out -printf '%p %y\n' | sort
$C cp my_db:/d/in - | tar t | sed 's,^\./,,; s,/$,,' | sort
step "cp copies into each replica"
$C cp in/f web:/tmp && $C exec -T --index 2 web cat /tmp/f
step "cp copies out of a container that has ended"
# differs: A container that has ended has no files
$C cp migrate:/etc/passwd out; echo $?
step "stop and start act on one service"
$C stop -t 1 web && running && $C exec -T web true; echo $?
$C start web && states | cut -d ' ' -f 1,2 | grep -v migrate
step "restart keeps the volumes"
$C restart my_db && inside my_db 'cat /d/row'
