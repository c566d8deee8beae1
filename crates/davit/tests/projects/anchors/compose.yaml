x-a: &a {image: a, hostname: a, environment: &env {A: 1}}
x-b: &b
  <<: *a
  hostname: b
  user: b
x-c: &c {user: c, working_dir: /c}
services:
  one:
    working_dir: /own
    <<: [*b, *c]
    environment:
      <<: *env
      B: |
        line
          two
      C: >-
        folded
        text
      D: "grüße 世界 \u00e9"
    command: [cat, -, x]
  two:
    <<: *b
    entrypoint: [
	a,
		b, -,
	]
    ports: [80:80, 127.0.0.1:81:81]
    labels: {a: b:c, url: "http://x"}
---
services:
  one: {domainname: second}
