# shellcheck shell=bash disable=SC2016
step "up of a service in a profile starts neither its siblings nor an optional dependency"
up tool; running
step "up without the profile leaves that service"
up; running
step "stop without the profile leaves it"
news tool; $C stop; running
step "start and restart without the profile leave it"
$C start; $C restart; running; news tool
step "stop with the profile stops it, and start of its name starts it alone"
$C --profile tools stop; running; $C start tool; running
step "COMPOSE_PROFILES turns a profile on"
COMPOSE_PROFILES=tools up; running
step "scaling up keeps the first replica"
# differs: A second replica restarts the first
first=$($C ps -q tool); $C scale tool=2; $C ps -q tool | wc -l; $C ps -q tool | grep -cx "$first"
step "a failed Job fails up, and its dependent does not start"
up blocked; echo $?; running
step "the Compose file wins over a new env file, and the shell gives the missing value"
printf 'A=of-env-file\nB=of-env-file\nC=of-env-file\n' >db.env; B=of-shell up db; inside db 'echo $A $B $C'
step "run -e wins over both, and --entrypoint drops the command"
$C run --rm -T -e A=of-flag --entrypoint 'sh -c' db 'echo $A $C'; $C run --rm -T --entrypoint echo db
step "stop leaves a container from run, which ps -a shows"
$C run -d db >/dev/null; $C stop db; $C ps -a -q db | wc -l; inside db 'echo alive'
step "down with the profiles removes all"
$C --profile '*' down --remove-orphans; echo $?; soon is_empty
