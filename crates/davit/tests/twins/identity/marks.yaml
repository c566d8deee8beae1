fault:
  Containers lack Docker's seccomp filter: [root/seccomp, root/make a user namespace]
  Docker sets net.ipv4.ip_unprivileged_port_start: [numbered/listen on port 80, without-group/listen on port 80]
  Docker sets net.ipv4.ping_group_range:
    - root/groups that may ping
    - numbered/groups that may ping
    - without-group/groups that may ping
    - capable/groups that may ping
