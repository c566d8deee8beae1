# shellcheck shell=bash disable=SC2016
up; inside app 'echo kept | tee /var/spool/f /own/f'; inside db 'echo row >/d/f'

step "a changed service keeps its anonymous volume"
echo V=2 >.env; up; inside app 'echo $V; cat /var/spool/f /own/f'
step "up -V starts the anonymous volume afresh, and keeps the named one"
news db; up -V app; inside app 'ls /var/spool /own'; news db
step "run --volume mounts a volume of the project"
$C run --rm -T --no-deps -v own:/from:ro app cat /from/f
step "up --scale sets the number of replicas"
up --scale worker=2 worker; $C ps -q worker | wc -l
step "up --scale 0 leaves none"
up --scale worker=0 worker; running
step "down of a service keeps its volume"
$C down db; running; up; inside db 'cat /d/f'
step "down -v of a service deletes its volume, and no other"
down_with_volumes db; up; inside db 'ls /d'; inside app 'ls /own'
step "it does so too after a down of that service"
inside db 'echo row >/d/f'; $C down db; down_with_volumes db; up; inside db 'ls /d'; inside app 'ls /own'
