# shellcheck shell=bash disable=SC2016
export TOKEN=of-shell
printf 'RAW="$a b" # c\n' >raw.env; echo 1 >bound
printf '# a comment\nCOMMENTED=value # another\nORDER=of-dot-env\n' >.env
up

step "env files keep raw values, and lose comments"
inside app 'echo "$RAW"; echo "$COMMENTED."'
step "configs and secrets come from content and variables"
inside app 'grep -h . /inline /of_variable /run/secrets/token'
step "pre_start steps run in their order, and post_start after the start"
inside app 'cat /d/steps'; soon inside app 'cat /tmp/hook'
step "an unchanged up runs no hook, and restarts nothing for a bound file"
news app; up; news app; inside app 'cat /d/steps'
step "pre_stop runs at a stop"
inside app 'echo kept >/anonymous/f'; $C stop app; $C start app; inside app 'cat /d/hook'
step "start has run the pre_start steps again"
inside app 'cat /d/steps'
step "up --force-recreate keeps the anonymous volume"
up --force-recreate app; news app; inside app 'cat /anonymous/f'
step "a value of -e comes from the shell, then --env-file, then .env"
printf 'COMMENTED=value\nORDER=of-flag\n' >other.env
ORDER=of-shell $C --env-file other.env exec -T -e ORDER app sh -c 'echo $ORDER'; $C --env-file other.env exec -T -e ORDER app sh -c 'echo $ORDER'
step "a variable of -e that has no value is not set"
$C exec -T -e NOWHERE app sh -c 'echo "${NOWHERE-unset}"'
step "a pipe needs no -T"
echo piped | $C exec app cat; echo piped | $C run --rm --tty=false --volumes ./bound:/b:ro tool cat - /b
step "run -d --rm leaves nothing behind, and frees its name"
for _ in 1 2; do $C run -d --rm --name "once-$PROJECT" tool true >/dev/null; echo $?; soon is_empty tool; done
step "a pre_start step that fails keeps its service from starting"
up unprepared; echo $?; running
step "ps and exec do not need another service's env file"
echo 'services: {other: {image: none, env_file: missing.env}}' >compose.override.yaml
running; inside app 'echo inside'
step "neither does up of one service"
# differs: `up` needs the env files of all services
up app; echo $?; rm compose.override.yaml
step "down -v deletes a volume that has a name of its own"
COMPOSE_PROFILES='*' down_with_volumes -t 0; up; inside app 'ls /d'
