# shellcheck shell=sh disable=SC2046
# Each argument is JOB:completed or JOB:started. A Job that the API server has not had for half a minute was cleaned
# up, and counts as done. No other answer does. Each new cause of a delay is printed once.
trap 'exit 1' TERM
unset http_proxy https_proxy all_proxy HTTP_PROXY HTTPS_PROXY ALL_PROXY
read -r namespace </davit/namespace
host=$KUBERNETES_SERVICE_HOST
case $host in *:*) host="[$host]" ;; esac
jobs=https://$host:$KUBERNETES_SERVICE_PORT/apis/batch/v1/namespaces/$namespace/jobs
ask() {
  read -r token </davit/token
  if command -v curl >/dev/null; then
    curl -gfsS -m 10 --cacert /davit/ca.crt -H "Authorization: Bearer $token" "$1"
  else
    timeout 10 wget -qO- --header "Authorization: Bearer $token" "$1"
  fi
}
say() { [ "$said" = "$*" ] || echo "$*"; said=$*; }
wait_for() {
  missing=0 failed=
  echo "waiting for $1:$2"
  until [ $missing -ge 15 ] && echo "$1 is gone, so it is taken as done"; do
    answer=$(ask "$jobs/$1" 2>&1 | grep -v 'certificate validation not implemented' | tr -s ' \n' ' ')
    case $2$(echo "$answer" | tr -d ' ') in
      *'"type":"Complete"'* | started*'"ready":'[1-9]* | started*'"failed":'*) break ;;
      *'"type":"Failed"'*) missing=0 failed=yes; say "$1 failed; delete it and apply again" ;;
      *'"kind":"Job"'*) missing=0 ;;
      *HTTP/1.1404* | *error:404*) [ "$failed" ] || : $((missing += 1)) ;;
      *HTTP/1.140[13]* | *error:40[13]*)
        say "this pod may not read the Job $1. Its Role and RoleBinding, whose names end in -wait, must be applied by someone who may create Roles." ;;
      *TLS* | *tls* | *ssl* | *SSL* | *"resetbypeer"* | *"errorgettingresponse"*)
        say "no TLS connection to the API server: $answer- If it allows only TLS 1.3, which busybox cannot speak, use --helper-image with an image that also has curl." ;;
      *) say "no answer from the API server at $host: $answer" ;;
    esac
    sleep 2
  done
}
for item; do wait_for $(echo "$item" | tr : ' '); done
