# shellcheck shell=busybox disable=SC3045
# Answers one request from the ingress controller, which has checked its form.
IFS=$(printf ' \r')
read -r -t 10 method target _ || exit 0
while read -r -t 10 name value && [ "$name" ]; do
  [ "$name" != Host: ] || host=$value
done
case $method in GET | HEAD) status="301 Moved Permanently" ;; *) status="308 Permanent Redirect" ;; esac
printf '%s\r\n' "HTTP/1.1 $status" "Location: https://$(echo "$host" | cut -d : -f 1)$target" "Content-Length: 0" "Connection: close" ""
# To close before the body has come would reset the connection.
timeout 5 cat >/dev/null
