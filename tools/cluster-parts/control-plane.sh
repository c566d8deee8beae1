# shellcheck shell=bash
# etcd, the API server and the controller manager.

# certificate NAME SUBJECT [openssl req options]: signed by the cluster's CA.
certificate() {
  local name=$1 subject=$2
  shift 2
  openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 30 \
    -CA "$PKI/ca.crt" -CAkey "$PKI/ca.key" -subj "$subject" \
    -addext basicConstraints=CA:FALSE -addext extendedKeyUsage=serverAuth,clientAuth "$@" \
    -keyout "$PKI/$name.key" -out "$PKI/$name.crt" 2>>"$STATE/logs/openssl.log"
}

# account FILE URL USER [GROUP]: a bearer token, and FILE.conf, a kubeconfig with it.
account() {
  local token
  token=$(openssl rand -hex 16)
  echo "$token,$3,$1${4:+,$4}" >>"$PKI/tokens.csv"
  cat >"$STATE/$1.conf" <<END
apiVersion: v1
kind: Config
current-context: test
clusters: [{name: test, cluster: {server: "$2", certificate-authority: "$PKI/ca.crt"}}]
users: [{name: test, user: {token: "$token"}}]
contexts: [{name: test, context: {cluster: test, user: test}}]
END
}

# control_plane ADDRESS API_PORT ETCD_PORT ETCD_PEER_PORT [API server flags]
control_plane() {
  local address=$1 port=$2 etcd=http://127.0.0.1:$3 peer=http://127.0.0.1:$4
  # Every kubeconfig names loopback, so one used outside the node's namespaces reaches no other host.
  local url=https://127.0.0.1:$port bin=$TOOLS/conda/bin bind=0.0.0.0
  [[ $address != 127.0.0.1 ]] || bind=$address
  shift 4

  start etcd "$bin/etcd" --data-dir "$STATE/etcd" --unsafe-no-fsync --logger zap \
    --listen-client-urls "$etcd" --advertise-client-urls "$etcd" \
    --listen-peer-urls "$peer" --initial-advertise-peer-urls "$peer" --initial-cluster "default=$peer"

  openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 30 -subj /CN=test-cluster \
    -addext keyUsage=critical,keyCertSign -keyout "$PKI/ca.key" -out "$PKI/ca.crt" 2>>"$STATE/logs/openssl.log"
  certificate apiserver /CN=kube-apiserver -addext \
    "subjectAltName=IP:127.0.0.1,IP:$NODE_IP,IP:$API_SERVICE_IP,DNS:kubernetes,DNS:kubernetes.default,DNS:kubernetes.default.svc,DNS:kubernetes.default.svc.cluster.local"
  certificate kubelet "/CN=$NODE_NAME" -addext "subjectAltName=IP:$NODE_IP"
  certificate kubelet-client /O=system:masters/CN=kube-apiserver # for logs and exec
  openssl ecparam -name prime256v1 -genkey -noout -out "$PKI/service-accounts.key"

  # Each component has the identity that the built-in RBAC roles expect.
  account admin "$url" admin system:masters
  account controller-manager "$url" system:kube-controller-manager
  account scheduler "$url" system:kube-scheduler
  account proxy "$url" system:kube-proxy
  account kubelet "$url" "system:node:$NODE_NAME" system:nodes
  account dns "$url" coredns system:masters

  await etcd curl -fsS --noproxy '*' "$etcd/health"
  start apiserver "$bin/kube-apiserver" --etcd-servers "$etcd" \
    --bind-address "$bind" --advertise-address "$address" --secure-port "$port" \
    --tls-cert-file "$PKI/apiserver.crt" --tls-private-key-file "$PKI/apiserver.key" \
    --client-ca-file "$PKI/ca.crt" --token-auth-file "$PKI/tokens.csv" \
    --authorization-mode Node,RBAC --enable-admission-plugins NodeRestriction --allow-privileged \
    --service-cluster-ip-range "$SERVICE_CIDR" \
    --service-account-issuer https://kubernetes.default.svc.cluster.local \
    --service-account-key-file "$PKI/service-accounts.key" \
    --service-account-signing-key-file "$PKI/service-accounts.key" "$@"
  await apiserver curl -fsS --noproxy '*' --cacert "$PKI/ca.crt" "$url/readyz"

  # The garbage collector looks for new kinds only every 30 s, so right after a CRD
  # is made, objects owned by one of that kind are collected that much later, or more.
  start controller-manager "$bin/kube-controller-manager" --kubeconfig "$STATE/controller-manager.conf" \
    --secure-port 0 --leader-elect=false --use-service-account-credentials \
    --kube-api-qps 200 --kube-api-burst 400 --flex-volume-plugin-dir "$STATE/volume-plugins" \
    --root-ca-file "$PKI/ca.crt" --service-account-private-key-file "$PKI/service-accounts.key"
}

# Pods are refused until their namespace has its default service account.
await_controllers() { await controller-manager kubectl -n default get serviceaccount/default configmap/kube-root-ca.crt; }
