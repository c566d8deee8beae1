# shellcheck shell=bash disable=SC2016
fetch() { inside listener "timeout 3 wget -qO- http://$1"; }
up vpn && up vpn through debug listener node

step "network_mode joins a container of the project"
soon inside through 'wget -qO- http://127.0.0.1'
step "a service listens on its own name, which only its script has"
soon fetch listener
step "one without expose finds its own name at its start"
# differs: Without `expose`, a service finds its own name only once it is ready
up early; soon inside early 'grep . /tmp/found'; $C down early
step "run reaches that service by the name, and not itself"
$C run --rm -T listener wget -qO- http://listener
step "others reach the host name of a service with a volume"
name=$(inside node hostname); [[ $(soon fetch "$name") == "$name" ]] && echo reached
step "others reach the host name of any other service"
# differs: Few names of containers resolve
fetch "$(inside vpn hostname)"; fetch "$PROJECT-node-1" | wc -l
step "stop and restart of a service in the network of another leave that one alone"
news vpn; $C stop debug; $C restart debug; news vpn
step "up without its profile does not remove it"
up; running
step "up, stop and run act on that service alone"
# differs: Services in one pod start and stop together
up; echo $?; $C stop debug; running; $C run --rm -T debug wget -qO- http://127.0.0.1
step "others reach the name of run --name, and with --use-aliases that of its service"
$C run -d --name "single-$PROJECT" --use-aliases -e WHO=single extra >/dev/null
soon fetch "single-$PROJECT"; soon fetch extra
step "exec reaches a container from run -d"
inside extra 'echo $WHO'
step "a service whose health check fails can be reached"
# differs: A name leads only to healthy containers
up sick; soon inside sick 'wget -qO- http://127.0.0.1'; fetch sick
