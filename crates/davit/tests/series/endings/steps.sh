# shellcheck shell=bash disable=SC2016
step "a service without restart that prints a line runs once"
up greeter; echo $?; soon has_ended greeter; $C logs --no-log-prefix greeter
step "so does a script"
# differs: A script that succeeds is started again
[[ $C == docker* ]] || no_wait=--no-wait
end() { $C ps -a --format json script | grep -oE '"(exited|restarting)"'; }
up ${no_wait:+"$no_wait"} script; soon end
$C stop script
step "kill sends a signal"
up server; soon inside server 'ls /tmp/ready'; $C kill -s SIGHUP server; soon inside server 'ls /tmp/reloaded'
step "kill stops a service"
$C kill server; soon has_ended server; running
step "up --exit-code-from gives the code and the log of the tests, and stops the rest"
$C --profile tests up --exit-code-from tests >log; echo $?; grep -c testing log; running
step "it runs the tests again, and gives success"
export CODE=0
$C up --exit-code-from tests tests >log; echo $?; grep -c testing log
$C up --exit-code-from tests tests >log; echo $?; grep -c testing log; running
step "up --abort-on-container-exit stops the rest"
$C up --abort-on-container-exit greeter server >log; echo $?; grep -c hello log; running
step "up --abort-on-container-failure gives the code of the failure"
CODE=5 $C up --abort-on-container-failure tests greeter >log; echo $?; running
step "wait gives the exit code of a service that runs"
up batch
$C wait batch >log &
# A service that Kubernetes starts again can be ended again, until the command has begun to wait.
while kill -0 $! 2>/dev/null; do sleep 2; inside batch 'touch /tmp/end' 2>/dev/null; done
wait $!; echo $?; grep -o 'exited with status code.*' log
