# Who a process is, and what it may do.
x-who: &who
  image: ${IMAGES}/probe
  command:
    - |
      see user id -u
      see group id -g
      see groups sh -c 'id -G | xargs -n1 | sort -nu'
      see home variable HOME
      see capabilities status CapEff
      see "capability bound" status CapBnd
      see seccomp status Seccomp
      see "no new privileges" status NoNewPrivs
      can "listen on port 80" serve hello 80
      can "change an owner" sh -c 'touch /tmp/file && chown 7 /tmp/file'
      can "set a route" ip route add blackhole 192.0.2.0/24
      can "make a user namespace" unshare -U true
      can "ping without a capability" awk -v gid="$$(id -g)" '{ exit !($$1 <= gid && gid <= $$2) }' /proc/sys/net/ipv4/ping_group_range

services:
  root: *who
  numbered:
    <<: *who
    user: "1000:2000"
    group_add: [3000, "4000"]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true", "seccomp:unconfined"]
  without-group:
    <<: *who
    user: "1500"
    security_opt: ["seccomp:unconfined"]
  capable:
    <<: *who
    cap_add: [NET_ADMIN, CAP_SYS_PTRACE]
    cap_drop: [chown]
    security_opt: ["seccomp:unconfined"]
