# shellcheck shell=busybox disable=SC2312
# Keeps a certificate for each HOST in the Secret HOST-tls. The Secret DAVIT_ACCOUNT has lego's account, and under the key
# `order.HOST` the order that has not succeeded: a line `SETTINGS ATTEMPTS TIME REACHED`, and then why.
set -u -o pipefail
trap 'exit 0' TERM
PATH=/davit-tools:$PATH
cd /davit-work || exit
mkdir -p web/.well-known/acme-challenge
hostname >web/.well-known/acme-challenge/davit
httpd -p 8080 -h web
if [ "$DAVIT_CA" ]; then
  printf '%s\n' "$DAVIT_CA" >ca.crt
  export LEGO_CA_CERTIFICATES=/davit-work/ca.crt
fi
login=/var/run/secrets/kubernetes.io/serviceaccount
api=$KUBERNETES_SERVICE_HOST
case $api in *:*) api="[$api]" ;; esac
secrets=https://$api:$KUBERNETES_SERVICE_PORT/api/v1/namespaces/$(cat $login/namespace)/secrets
server=$(echo "$DAVIT_SERVER" | md5sum | cut -c 1-10)
start=$(date +%s)

# METHOD NAME [TYPE]: the body comes from `request`, and the answer goes to `answer`. It fails unless `status` is 2xx or 404.
ask() {
  echo "Authorization: Bearer $(cat $login/token)" >header
  status=$(curl -gsS -m 30 --noproxy '*' --cacert $login/ca.crt -H @header -X "$1" -o answer -w '%{http_code}' \
    "$secrets$2?pretty=false" -H "Content-Type: application/$3" --data-binary @request)
  case $status in 2?? | 404) return ;; esac
  refusal="The API server answers $status: $(sed -n 's/.*"message": \{0,1\}"\(.*\)", *"reason".*/\1/p' answer | sed 's|[\]||g')"
  echo "$refusal"
  # To end is the only way to be heard. But that would lose a new certificate.
  if [ "$status" = 403 ] && [ ! -e "lego/certificates/$host.key" ]; then echo "$refusal" >/dev/termination-log; exit 1; fi
  return 1
}
read_secret() { : >request; ask GET "/$1" json; }
field() { grep -oE "\"$1\": ?\"[^\"]*\"" answer | cut -d '"' -f 4; }
encoded() { printf '"%s"' "$(base64 | tr -d '\n')"; }

# NAME TYPE METADATA DATA
write_secret() {
  printf '{"metadata": {"name": "%s", %s}, "data": {%s}' "$1" "$3" "$4" >fields
  { cat fields; echo '}'; } >request
  ask PATCH "/$1" merge-patch+json || return
  [ "$status" = 404 ] || return 0
  { cat fields; echo ", \"type\": \"$2\"}"; } >request
  ask POST "" json && [ "$status" != 404 ]
}
write_account() { write_secret "$DAVIT_ACCOUNT" Opaque '"labels": {"app.kubernetes.io/managed-by": "davit"}' "$1"; }
# ATTEMPTS CAUSE
note_order() { write_account "\"order.$host\": $(printf '%s\n' "$DAVIT_SETTINGS $1 $now $reached" "$2" | encoded)"; }

# The end of the certificate in lego's folder, in Unix time.
expiry() { date -u -d "$(lego --path lego list | sed -n 's/.*Expiry Date: \(.\{19\}\).*/\1/p' | grep . || echo 1970-01-01)" +%s; }

# A certificate from somewhere else is due 30 days before its end.
is_due() {
  [ "$status" != 404 ] || return 0
  case $(field davit.dev/acme-server) in
    "$server") [ "$now" -ge "$(field davit.dev/renew-at)" ] ;;
    "") field tls.crt | base64 -d >lego/certificates/present.crt; [ "$now" -ge $(($(expiry) - 30 * 86400)) ] ;;
  esac
}

# An ACME server allows few failures. So the pauses double from five minutes to ten hours, but a host that has just come into reach goes at once.
may_order() {
  attempts=0 last=$start was_reached=no
  # shellcheck disable=SC2046
  set -- $(field "order.$host" | base64 -d | head -n 1) none
  [ "$1" != "$DAVIT_SETTINGS" ] || attempts=$2 last=$3 was_reached=$4
  reached=no
  [ "$(curl -fsSLk -m 5 "http://$host/.well-known/acme-challenge/davit" 2>/dev/null)" != "$(hostname)" ] || reached=yes
  [ "$reached:$was_reached" != yes:no ] || return 0
  if [ "$1" != "$DAVIT_SETTINGS" ]; then note_order 0 ""; return 1; fi
  # In some networks no pod can reach the cluster's public address, so after a pause it tries all the same.
  [ "$now" -ge $((last + (150 << (attempts < 8 ? attempts : 8)))) ]
}

order() {
  field accounts.tar | base64 -d | tar -xC lego 2>/dev/null
  note_order $((attempts + 1)) "" || return
  echo "Ordering a certificate for $host"
  timeout 300 lego --path lego --server "$DAVIT_SERVER" --email "$DAVIT_EMAIL" --accept-tos --domains "$host" \
    --http --http.webroot web run 2>&1 | tee said
  outcome=$?
  [ ! -d lego/accounts ] || until write_account "\"accounts.tar\": $(tar -cC lego accounts | encoded)"; do sleep 10; done
  if [ $outcome != 0 ]; then
    note_order $((attempts + 1)) "$(grep -v '\[INFO\]' said | tail -n 4 | cut -c 1-600 | grep . || echo "lego has not ended in time.")"
    return
  fi
  renewal=$((now + ($(expiry) - now) * 2 / 3))
  metadata="\"labels\": $DAVIT_LABELS, \"annotations\": {\"davit.dev/acme-server\": \"$server\", \"davit.dev/renew-at\": \"$renewal\"}"
  data="\"tls.crt\": $(encoded <"lego/certificates/$host.crt"), \"tls.key\": $(encoded <"lego/certificates/$host.key")"
  until write_secret "$host-tls" kubernetes.io/tls "$metadata" "$data"; do
    note_order $((attempts + 1)) "The new certificate cannot be stored yet. $refusal"
    sleep 10
  done
  write_account "\"order.$host\": null"
}

while :; do
  # The route to a new pod takes a moment.
  pause=$(($(date +%s) - start < 60 ? 2 : 30))
  for host; do
    now=$(date +%s)
    rm -rf lego
    mkdir -p lego/certificates
    if read_secret "$host-tls" && is_due && read_secret "$DAVIT_ACCOUNT" && may_order; then
      rm -f lego/certificates/present.crt
      order
    fi
  done
  sleep $pause &
  wait $!
done
