# shellcheck shell=bash disable=SC2016
step "up of one service starts what it depends on, and nothing else"
up client; running
step "up starts the rest"
up; news db migrate web client
step "a changed dependency runs the migration again, and restarts the service that asks for it"
echo V=2 >.env; up; news db migrate web client
step "an unchanged up restarts nothing"
up; news db web client
step "an unchanged up runs no migration"
# differs: An unchanged `up` runs no Job
news migrate
step "up --no-deps leaves a changed dependency alone"
printf 'V=3\nW=2\n' >.env; up --no-deps web; news db migrate web; inside db 'echo $V'
step "the migration follows a dependency that was brought up alone"
up db; inside db 'echo $V'; up; news db migrate web
news client >/dev/null
step "up --force-recreate replaces only the named service"
up --force-recreate client; news db web client
step "restart of a dependency restarts the service that asks for it"
$C restart db; news db web client
step "restart --no-deps does not"
$C restart --no-deps db; news db client
step "up after stop runs the migration again"
$C stop; running; up; news migrate web
step "down of a service removes it and keeps its dependencies"
$C down client; running
step "down of a dependency leaves its dependents"
$C down migrate; running
step "run starts the dependencies"
$C down; $C run --rm -T client echo ran; running
