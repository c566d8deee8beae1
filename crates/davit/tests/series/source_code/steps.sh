# shellcheck shell=bash disable=SC2016
$C watch >watch.log 2>&1 &
watch=$!
soon grep -qE 'Watching|Watch enabled' watch.log

step "sync+restart gives the entrypoint a file that it can edit"
echo second PORT >proxy/proxy.conf; soon inside proxy 'grep "second 80" /etc/proxy.conf'
kill $watch; wait $watch; cat watch.log >&2
step "run has the source code as it is now, and what it writes there comes back"
echo second >app/main.py
$C run --rm -T --no-deps app sh -c 'cat main.py; mkdir migrations; echo made >migrations/0001.py' | grep -x 'first\|second'
cat app/migrations/0001.py; find app | sort
step "a variable without a value removes that of the image"
# differs: A variable without a value keeps that of the image
up app; inside app 'echo "${DEBUG-unset}"'
