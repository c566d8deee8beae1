# shellcheck shell=bash
# A node in namespaces of its own. The first one also runs the control plane and the name server.

# Print "MOUNTPOINT CONTROLLERS OWN_CGROUP" for each cgroup v1 hierarchy.
hierarchies() {
  local controllers path target
  while IFS=: read -r _ controllers path; do
    [[ $controllers ]] || continue
    target=$(findmnt -fn -t cgroup -O "$controllers" -o TARGET) || continue
    echo "$target $controllers ${path%/}"
  done </proc/self/cgroup
}

# First stage, still in the caller's namespaces. The node's cgroups are made
# below the caller's, so limits on the caller hold for the node too.
node_unshare() {
  local target controllers path dir file
  hierarchies >"$STATE/hierarchies"
  while read -r target controllers path; do
    dir=$target$path/test-cluster-$$
    echo "$dir" >>"$STATE/cgroups"
    mkdir "$dir"
    if [[ $controllers == *cpuset* ]]; then # a new cpuset is empty and takes no process
      for file in cpuset.cpus cpuset.mems; do cat "$dir/../$file" >"$dir/$file"; done
    fi
    # Or the cluster would get as much processor time as one busy test, and a further node as one thread of the first.
    [[ ! -f $dir/cpu.shares ]] || echo 4096 >"$dir/cpu.shares"
    echo $$ >"$dir/cgroup.procs"
  done <"$STATE/hierarchies"

  # When process 1 of the new PID namespace ends, the kernel ends every other
  # process in it, and the mounts and network devices go with them.
  exec env -i CLUSTER_STATE="$STATE" CLUSTER_TOOLS="$TOOLS" HOME="$STATE" \
    PATH="$NODE_PATH" GOGC="${GOGC:-}" CLUSTER_NODE="${CLUSTER_NODE:-}" CLUSTER_FIRST_STATE="$FIRST_STATE" \
    unshare --net --mount --propagation private --uts --ipc --cgroup --pid --mount-proc --kill-child \
    "$SELF" _node-init
}

# shadow PATH TEXT: from here on PATH reads as TEXT, in this mount namespace only.
shadow() {
  local file=/run/shadow/${1//\//_}
  echo "$2" >"$file"
  mount --bind "$file" "$1"
}

node_mounts() {
  local target controllers dir
  # Several paths below these are fixed in the kubelet, containerd and CNI.
  mount -t tmpfs -o mode=755 tmpfs /run
  mkdir /run/shadow /run/pids
  for dir in /var/lib /var/log; do
    mkdir -p "$STATE$dir"
    mount --bind "$STATE$dir" "$dir"
  done
  mount --bind /run/pids "$STATE/pids" # ids in here mean nothing outside

  # A read-only /sys with this namespace's devices, and only the node's cgroups.
  umount --lazy /sys
  mount -t sysfs sysfs /sys
  mount -t tmpfs -o mode=755 tmpfs /sys/fs/cgroup
  mount -o remount,bind,ro /sys
  while read -r target controllers _; do
    mkdir -p "$target"
    mount -t cgroup -o "$controllers" cgroup "$target"
  done <"$STATE/hierarchies"

  # Only network settings, which are per namespace, stay writable. The kubelet
  # insists on six machine-wide values, so it is shown the ones it wants.
  mount --bind /proc/sys /proc/sys
  mount --bind /proc/sys/net /proc/sys/net
  mount -o remount,bind,ro /proc/sys
  shadow /proc/sys/vm/overcommit_memory 1
  shadow /proc/sys/vm/panic_on_oom 0
  shadow /proc/sys/kernel/panic 10
  shadow /proc/sys/kernel/panic_on_oops 1
  shadow /proc/sys/kernel/keys/root_maxkeys 1000000
  shadow /proc/sys/kernel/keys/root_maxbytes 25000000
  mount --bind /dev/null /dev/kmsg # the kubelet must be able to open it
  shadow /etc/resolv.conf "nameserver $FIRST_IP"

  # Volumes need shared mounts. The tie to the machine's own mounts was cut by
  # --propagation private, so nothing propagates out.
  mount --make-rshared /
}

node_network() {
  hostname "$NODE_NAME"
  ip link set lo up
  # Without a fixed MAC address a bridge changes it as pods come and go.
  ip link add cni0 address "02:00:0a:f4:0$NUMBER:01" type bridge
  ip address add "$NODE_IP/${POD_CIDR#*/}" dev cni0
  ip link set cni0 up
  # There is no default route, and without any route the API server's calls to
  # a Service would fail before kube-proxy's rules could rewrite them.
  ip route add "$SERVICE_CIDR" dev cni0
  echo 1 >/proc/sys/net/ipv4/ip_forward
  echo 1 >/proc/sys/net/bridge/bridge-nf-call-iptables

  mkdir -p "$STATE/cni"
  cat >"$STATE/cni/10-pods.conflist" <<END
{"cniVersion": "0.4.0", "name": "pods", "plugins": [
  {"type": "bridge", "bridge": "cni0", "isDefaultGateway": true, "hairpinMode": true,
   "ipam": {"type": "host-local", "ranges": [[{"subnet": "$POD_CIDR", "gateway": "$NODE_IP"}]]}},
  {"type": "portmap", "capabilities": {"portMappings": true}}]}
END
}

node_runtime() {
  cat >"$STATE/containerd.toml" <<END
version = 2
[plugins."io.containerd.internal.v1.opt"]
  path = "/var/lib/containerd/opt"
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "pause:local"
  disable_apparmor = true
  # Lowering an OOM score takes CAP_SYS_RESOURCE, which root may lack.
  restrict_oom_score_adj = true
[plugins."io.containerd.grpc.v1.cri".cni]
  bin_dir = "$DEB/usr/lib/cni"
  conf_dir = "$STATE/cni"
[plugins."io.containerd.grpc.v1.cri".registry.mirrors."docker.io"]
  endpoint = ["http://$REGISTRY"]
[plugins."io.containerd.grpc.v1.cri".registry.mirrors."localhost:5001"]
  endpoint = ["https://localhost:5001"]
[plugins."io.containerd.grpc.v1.cri".registry.configs."localhost:5001".tls]
  ca_file = "$PKI/ca.crt"
END
  start containerd containerd --config "$STATE/containerd.toml"
  await containerd ctr version
  # Like the real one it reaps orphans, as the shell does while it waits.
  busybox_image pause:local '{"Entrypoint": ["sh", "-c", "sleep inf & wait"]}' | ctr -n k8s.io images import -
  busybox_image busybox:local '{"Cmd": ["sh"]}' | ctr -n k8s.io images import -
}

node_agents() {
  cat >"$STATE/kubelet.yaml" <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
cgroupDriver: cgroupfs
failCgroupV1: false
failSwapOn: false
oomScoreAdj: 0
protectKernelDefaults: true # fail rather than write a machine-wide setting
authentication: {x509: {clientCAFile: "$PKI/ca.crt"}}
tlsCertFile: "$PKI/kubelet${CLUSTER_NODE:-}.crt"
tlsPrivateKeyFile: "$PKI/kubelet${CLUSTER_NODE:-}.key"
clusterDNS: [$FIRST_IP]
clusterDomain: cluster.local
volumePluginDir: "$FIRST_STATE/volume-plugins"
syncFrequency: 5s # how soon a changed ConfigMap shows in a pod; default 1m
nodeStatusUpdateFrequency: 2s # a disk is mounted only after the next update; default 10s
# A collected image could not be pulled again, however full the disk is.
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 100Mi}
END
  start kubelet kubelet --config "$STATE/kubelet.yaml" --kubeconfig "$STATE/kubelet.conf" --node-ip "$NODE_IP" \
    --node-labels "topology.kubernetes.io/zone=${ZONES[$NUMBER]}"

  # The zeros keep it from changing conntrack settings, some machine-wide.
  start proxy kube-proxy --kubeconfig "$FIRST_STATE/proxy.conf" --proxy-mode iptables --cluster-cidr "$CLUSTER_CIDR" \
    --oom-score-adj 0 --conntrack-max-per-core 0 \
    --conntrack-tcp-timeout-established 0 --conntrack-tcp-timeout-close-wait 0
  start policies python3 "$PARTS/enforce-policies" "$FIRST_STATE/admin.conf" "$PKI/ca.crt" "$NODE_NAME"
}

node_components() {
  node_agents
  # The scheduler misses some changes, such as the end of the last pod that an affinity names, and would look again only
  # after five minutes. With this it takes at most 30 seconds.
  start scheduler kube-scheduler --kubeconfig "$STATE/scheduler.conf" --secure-port 0 --leader-elect=false \
    --pod-max-in-unschedulable-pods-duration 1s

  # Many clusters keep an answer for this long, also the answer that a name does not exist.
  cat >"$STATE/Corefile" <<END
. {
  bind $NODE_IP
  ready 127.0.0.1:8181
  errors
  kubernetes cluster.local in-addr.arpa {
    kubeconfig "$STATE/dns.conf" test
    pods insecure
    ttl 30
  }
  template IN A example.test {
    answer "{{ .Name }} 30 IN A $NODE_IP"
  }
  template ANY ANY example.test
  cache 30
}
END
  start dns coredns -conf "$STATE/Corefile"
  start_storage
}

node_schedulable() {
  [[ $(kubectl get node "$NODE_NAME" -o jsonpath='{.spec.taints}{.status.conditions[?(@.type=="Ready")].status}') == True ]]
}

# Second stage: process 1 of the node.
node_init() {
  [[ $$ == 1 ]] || die "_node-init is internal"
  node_mounts
  node_network
  node_runtime
  if [[ ${CLUSTER_NODE:-} ]]; then join_cluster; fi
  install -D "$PARTS/disk-driver" "$STATE/volume-plugins/test-cluster~disk/disk"
  control_plane "$NODE_IP" 6443 2379 2380 \
    --kubelet-preferred-address-types InternalIP --kubelet-certificate-authority "$PKI/ca.crt" \
    --kubelet-client-certificate "$PKI/kubelet-client.crt" --kubelet-client-key "$PKI/kubelet-client.key"
  node_components
  await_controllers
  await kubelet node_schedulable
  await scheduler true
  await proxy curl -fsS http://127.0.0.1:10256/healthz
  await dns curl -fsS http://127.0.0.1:8181/ready
  create_classes
  stay_ready
}

stay_ready() {
  touch "$STATE/ready"
  while :; do sleep 3600 & wait $! || true; done # bash reaps orphans as it waits
}

# The id, as seen from outside, of the node's process 1.
node_pid() {
  local parent child
  # Not pgrep, which reads every process, and this runs for each `exec`.
  parent=$(pid_of "${1:-node}") && read -r -d ' ' child <"/proc/$parent/task/$parent/children" && echo "$child"
}

# inside VERB...: run this script in the first node's namespaces.
inside() {
  local pid
  pid=$(node_pid) || die "this needs 'up --node'"
  nsenter --target "$pid" --all env -i CLUSTER_STATE="$STATE" CLUSTER_TOOLS="$TOOLS" HOME="$STATE" PATH="$NODE_PATH" \
    GOGC="${GOGC:-}" "$SELF" "$@"
}

# busybox_image NAME CONFIG_JSON: write a one-layer image in `docker save` format, for which containerd completes
# short names just as it does those in a pod.
busybox_image() (
  name=$1 config=$2
  umask 022
  work=$(mktemp -d "$STATE/image.XXXXXX")
  trap 'rm -rf "$work"' EXIT
  root=$work/root
  mkdir -p "$root"/{bin,etc,root,usr/local/bin,var}
  install -d -m 1777 "$root/tmp"
  cp "$DEB/bin/busybox" "$root/bin/"
  "$root/bin/busybox" --install "$root/bin" # a hard link for each applet
  printf '%s\n' root:x:0:0::/root:/bin/sh nobody:x:65534:65534::/:/bin/false >"$root/etc/passwd"
  printf '%s\n' root:x:0: nogroup:x:65534: >"$root/etc/group"

  tar -C "$root" --owner 0 --group 0 --numeric-owner -cf "$work/layer.tar" .
  digest=$(sha256sum <"$work/layer.tar")
  cat >"$work/config.json" <<END
{"os": "linux", "architecture": "$ARCH",
 "config": {"Env": ["PATH=/usr/local/bin:/bin"], ${config#\{},
 "rootfs": {"type": "layers", "diff_ids": ["sha256:${digest%% *}"]}}
END
  echo "[{\"Config\": \"config.json\", \"RepoTags\": [\"$name\"], \"Layers\": [\"layer.tar\"]}]" >"$work/manifest.json"
  tar -C "$work" -cf - manifest.json config.json layer.tar
)
