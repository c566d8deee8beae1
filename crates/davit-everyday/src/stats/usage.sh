# shellcheck shell=sh
# Prints the container's own counters, of either version of cgroups. Those for the processor come twice.
own=/sys/fs/cgroup
# A privileged container sees the whole tree.
while IFS=: read -r _ controllers path; do
  [ "$controllers" ] || [ ! -f "$own$path/cpu.stat" ] || own=$own$path
done </proc/self/cgroup
show() { [ ! -r "$2" ] || while read -r line; do echo "$1$line"; done <"$2"; }
processor() {
  show 'uptime ' /proc/uptime
  show '' "$own/cpu.stat"
  show 'usage_nsec ' "$own/cpuacct/cpuacct.usage"
}
processor
sleep 0.5 2>/dev/null || sleep 1 || exit
processor
show 'memory ' "$own/memory.current"
show 'memory ' "$own/memory/memory.usage_in_bytes"
show '' "$own/memory.stat"
show '' "$own/memory/memory.stat"
