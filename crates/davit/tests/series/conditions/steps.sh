# shellcheck shell=bash disable=SC2016
step "a dependency that is unhealthy fails up, and its dependent does not start"
up needy; echo $?; running; $C down -t 0 sick
step "up --wait-timeout ends the wait"
up --wait --wait-timeout 3 slow; echo $?; $C down -t 0 slow
step "a check may take longer than its interval and its retries"
up --wait thorough; echo $?; $C down -t 0 thorough
step "an optional dependency that fails lets its dependent start"
up patient; running; $C down patient failing
step "run leaves out an optional dependency of another profile"
$C run --rm -T tool; running
step "up --no-deps leaves out what links names"
up --no-deps linked; running; $C down linked
step "up without it starts that, and the link's name leads to a port of a range"
up linked; running; soon inside linked 'wget -qO- http://other:8081'
step "up --force-recreate --no-deps replaces the named service alone"
news linked target >/dev/null; up --force-recreate --no-deps linked; news linked target
step "up --exit-code-from gives the code of a service that it has had to stop"
$C up --menu=false --exit-code-from target ender target >&2; echo $?
step "up without -d ends with its services"
$C up tool >log; echo $?; grep -c ran log
step "it succeeds although one has failed"
# differs: `up` fails if a service fails
$C up failing >&2; echo $?
step "an external network that does not exist fails up"
# differs: An external network need not exist
printf 'services: {patient: {networks: [none]}}\nnetworks: {none: {external: true, name: %s}}\n' "$PROJECT-none" >more.yaml
$C -f compose.yaml -f more.yaml up -d --no-deps patient >&2; echo $?
