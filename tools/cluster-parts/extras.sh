# shellcheck shell=bash
# What runs beside the first node once somebody asks for it.

# extra NAME: run `extra_NAME` inside the node, once. Its processes end with the node.
cmd_extra() {
  node_pid >/dev/null || die "$1 needs 'up --node'"
  exec 9>"$STATE/$1.lock" # tests that run side by side ask at the same time
  flock 9
  [[ -f $STATE/$1.ready ]] && return
  inside _extra "$1" 9>&-
  touch "$STATE/$1.ready"
}

extra_registry() {
  cat >"$STATE/registry.yaml" <<END
version: 0.1
storage: {filesystem: {rootdirectory: "$STATE/registry"}, delete: {enabled: true}}
http: {addr: "127.0.0.1:${REGISTRY#*:}"}
END
  start registry docker-registry serve "$STATE/registry.yaml"
  await registry curl -fsS "http://$REGISTRY/v2/"
}

extra_private-registry() {
  certificate private-registry /CN=localhost -addext subjectAltName=DNS:localhost
  cat >"$STATE/htpasswd" <<'END'
tester:$2y$05$davittestdavittestdavuaYgbgWuik4hWKfEczqpnmXhhD/Bw3zO
END
  cat >"$STATE/private-registry.yaml" <<END
version: 0.1
storage: {filesystem: {rootdirectory: "$STATE/private-registry"}}
auth: {htpasswd: {realm: test, path: "$STATE/htpasswd"}}
http: {addr: "127.0.0.1:5001", tls: {certificate: "$PKI/private-registry.crt", key: "$PKI/private-registry.key"}}
END
  start private-registry docker-registry serve "$STATE/private-registry.yaml"
  await private-registry curl -fsS --cacert "$PKI/ca.crt" --user tester:open-sesame https://localhost:5001/v2/
}

extra_docker() {
  local plugins=$STATE/docker/config/cli-plugins package
  mkdir -p "$plugins"
  ln -sf "$TOOLS/conda/bin/docker-compose" "$plugins/"
  # This buildx calls itself v0.0.0, which Compose refuses, so it is made to give its package's version.
  package=$(basename "$TOOLS"/conda/conda-meta/docker-buildx-*.json)
  cat >"$plugins/docker-buildx" <<END
#!/bin/sh
[ "\$1" = docker-cli-plugin-metadata ] || exec "$TOOLS/conda/bin/docker-buildx" "\$@"
"$TOOLS/conda/bin/docker-buildx" "\$@" | sed 's/v0.0.0+unknown/v$(cut -d- -f3 <<<"$package")/'
END
  chmod +x "$plugins/docker-buildx"
  echo '{}' >"$STATE/docker/daemon.json"
  start docker dockerd --config-file "$STATE/docker/daemon.json" --host "unix://$STATE/docker/socket" \
    --data-root "$STATE/docker/data" --containerd /run/containerd/containerd.sock --oom-score-adjust 0 \
    --registry-mirror "http://$REGISTRY" --bip 10.245.0.1/24 --default-address-pool base=10.246.0.0/16,size=24
  ln -s "$STATE/docker/socket" /run/docker.sock # for the projects that mount it; this /run is the node's own
  await docker curl -fsS --unix-socket "$STATE/docker/socket" http://docker/_ping
  busybox_image busybox:local '{"Cmd": ["sh"]}' | "$DEB/usr/bin/docker" --host "unix://$STATE/docker/socket" load -q >/dev/null
}

extra_ingress() {
  kubectl apply -f - >/dev/null <<END
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata:
  name: traefik
  annotations: {ingressclass.kubernetes.io/is-default-class: "true"}
spec: {controller: traefik.io/ingress-controller}
END
  start ingress env KUBECONFIG="$STATE/admin.conf" traefik --global.checknewversion=false --ping --log.level=INFO \
    --entrypoints.web.address=:80 --entrypoints.websecure.address=:443 --entrypoints.websecure.http.tls \
    --entrypoints.traefik.address=127.0.0.1:8082 --providers.kubernetesingress \
    --providers.kubernetesingress.ingressendpoint.ip="$NODE_IP"
  await ingress curl -fsS http://127.0.0.1:8082/ping
}

# pebble makes a new root at each start.
extra_acme() {
  certificate acme /CN=acme.example.test -addext subjectAltName=DNS:acme.example.test,DNS:localhost
  cat >"$STATE/pebble.json" <<END
{"pebble": {"listenAddress": ":14000", "managementListenAddress": "127.0.0.1:15000", "httpPort": 80, "tlsPort": 443,
  "certificate": "$PKI/acme.crt", "privateKey": "$PKI/acme.key"}}
END
  start acme env PEBBLE_VA_NOSLEEP=1 PEBBLE_WFE_NONCEREJECT=0 PEBBLE_AUTHZREUSE=0 \
    pebble -config "$STATE/pebble.json" -dnsserver "$NODE_IP:53"
  await acme curl -fsS --cacert "$PKI/ca.crt" -o "$PKI/acme-root.crt" https://localhost:15000/roots/0
}
