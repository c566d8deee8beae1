# shellcheck shell=bash disable=SC2016,SC2086
empty=$(mktemp -d -p "$PWD/..")
elsewhere() { (cd "$empty" && $C -p "$PROJECT" "$@"); }
count() { $C ps -q "$1" | wc -l; }

step "down and rm succeed with nothing deployed"
$C down; echo $?; $C rm -f >&2
step "so do ps and stop"
# differs: With nothing deployed, `ps`, `logs` and `stop` fail
$C ps -q; echo $?; $C stop
step "stop leaves the dependency, and a second stop changes nothing"
up; $C stop top; running; $C stop top; running
step "start also starts the dependency, and leaves alone what runs"
$C stop top base; $C start top; running; news base top; $C start; news base top
step "a changed label restarts the service, and the one that asks for it"
echo LABEL=2 >.env; up; news base top
step "ps takes a template, and no unknown service"
$C ps --format '{{.Service}}: {{.State}}' | sort; $C ps --format '{{.Status}}' base | cut -c 1-2; $C ps nobody
step "ps, exec and logs work with the name alone"
elsewhere ps --services | sort; elsewhere exec -T base echo inside; elsewhere logs base
step "so do stop, start and restart"
elsewhere stop top; running; elsewhere start top; news base top >/dev/null; elsewhere restart base; news base top
step "COMPOSE_PROFILES and COMPOSE_FILE count in .env"
echo 'services: {extra: {environment: {FROM: more}}}' >more.yaml
printf 'LABEL=2\nCOMPOSE_PROFILES=extra\nCOMPOSE_FILE=compose.yaml:more.yaml\n' >.env; up; inside extra 'echo $FROM'; echo LABEL=2 >.env
step "start with a profile starts its service"
$C stop extra; $C --profile extra start; running
step "rm removes only what is stopped"
$C stop extra; $C --profile extra rm -f >&2; $C --profile extra ps -a --services | sort
step "up --no-recreate keeps a changed service"
# differs: `up` always updates and starts
LABEL=3 up --no-recreate; echo $?
step "create makes what start then starts"
# differs: `up` always updates and starts
$C create extra >&2; echo $?; $C rm -fs extra >&2
step "scale sets several services, and cp and exec choose a replica"
$C scale base=2 top=0; count base; count top; echo second >f; $C cp --index 2 f base:/f
$C exec -T --index 2 base cat /f; $C exec -T --index 1 base cat /f
step "down -t does not wait for the grace period"
up stubborn; timeout 60 $C down -t 1 stubborn; echo $?; running
step "up keeps a service that has left the file"
# differs: `up` removes the services that have left the file
sed -i s/extra:/renamed:/ compose.yaml; up renamed; sed -i /renamed:/d compose.yaml; up; running
step "down works with the name alone"
elsewhere down -t 0; echo $?; soon is_empty
