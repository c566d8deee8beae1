# shellcheck shell=busybox
# Keeps a container running for davit's programs. It ends by itself if davit is gone, so that it holds no disk for long.
trap exit TERM
idle=0
while [ $idle -lt 900 ]; do
  sleep 1 &
  wait $!
  if [ -e /dev/shm/busy ]; then idle=0; else idle=$((idle + 1)); fi
done
