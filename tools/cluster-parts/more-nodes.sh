# shellcheck shell=bash
# node2 and node3. Each has namespaces, a kubelet, a containerd and a kube-proxy of its own, inside the first node's, so
# that it ends with that one. It has busybox:local, and pulls all else from `registry`.

# The rest of a further node's process 1.
join_cluster() {
  local port
  touch "$STATE/unplugged"
  await containerd ip link set uplink up
  ip route add "$CLUSTER_CIDR" via "$FIRST_IP" dev uplink onlink src "$NODE_IP"
  # The API server and the registries are on loopback here too.
  echo 1 >/proc/sys/net/ipv4/conf/all/route_localnet
  for port in 6443 5000 5001; do
    iptables -t nat -A OUTPUT -d 127.0.0.1 -p tcp --dport "$port" -j DNAT --to-destination "$FIRST_IP"
  done
  iptables -t nat -A POSTROUTING -s 127.0.0.1 -o uplink -j SNAT --to-source "$NODE_IP"
  node_agents
  await proxy curl -fsS http://127.0.0.1:10256/healthz
  stay_ready
}

# plug_in NUMBER: start a further node, from inside the first one.
plug_in() {
  local name=node$1 ip=10.244.$1.1 state=$STATE/node$1 target
  # Entering the namespaces has not moved this process to the first node's cgroups.
  while read -r target _; do echo $$ >"$target/cgroup.procs"; done <"$STATE/hierarchies"
  if [[ ! -d $state ]]; then
    mkdir -p "$state"/{logs,pids}
    certificate "kubelet$1" "/O=system:nodes/CN=system:node:$name" -addext "subjectAltName=IP:$ip"
    sed "s|token: \"[^\"]*\"|client-certificate: \"$PKI/kubelet$1.crt\", client-key: \"$PKI/kubelet$1.key\"|" \
      "$STATE/kubelet.conf" >"$state/kubelet.conf"
  fi
  rm -f "$state"/{ready,unplugged}
  ip link delete "$name" 2>/dev/null || true
  start "$name" env CLUSTER_NODE="$1" CLUSTER_STATE="$state" CLUSTER_FIRST_STATE="$STATE" "$SELF" _node-unshare
  await "$name" test -f "$state/unplugged"
  ip link add "$name" type veth peer name uplink netns "$(node_pid "$name")"
  ip link set "$name" up
  ip route add "10.244.$1.0/24" via "$ip" dev "$name" onlink src "$NODE_IP"
  await "$name" test -f "$state/ready"
  NODE_NAME=$name await "$name" node_schedulable
}

pull_plug() { stop "$(node_pid "node$1")"; }

extra_nodes() {
  local port
  echo 1 >/proc/sys/net/ipv4/conf/all/route_localnet
  for port in 5000 5001; do
    iptables -t nat -A PREROUTING -i node+ -d "$NODE_IP" -p tcp --dport "$port" -j DNAT --to-destination 127.0.0.1
  done
  plug_in 2
  plug_in 3
  kubectl annotate storageclass standard storageclass.kubernetes.io/is-default-class- >/dev/null
  kubectl annotate storageclass cloud storageclass.kubernetes.io/is-default-class=true >/dev/null
}

further_node() { [[ ${1:-} == node[23] && -d $STATE/$1 ]] || die "name node2 or node3, after 'nodes'"; }
