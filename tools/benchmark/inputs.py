"""Compose and block files of any size."""

import subprocess
import textwrap

from .programs import ROOT

PARENT = """\
name: NAME
selector: {app: NAME}
replicas: 1
containers_dict:
  web:
    image: example.com/NAME:TAG
    ports: [{pod: 8080}]
    env_literal: {MODE: dev, REGION: west, WORKERS: 4}
"""
CHILD = """\
replicas: 3
containers_dict:
  web:
    env_literal: {MODE: prod}
    resources: {requests: {cpu: 100m, memory: 128Mi}}
"""


def services(count: int) -> str:
    return subprocess.check_output([ROOT / "tools/big-compose", str(count)], text=True)


def blocks(count: int) -> str:
    both = f"  NAME:\n{textwrap.indent(PARENT, '    ')}  NAME.@prod:\n{textwrap.indent(CHILD, '    ')}"
    defined = "".join(both.replace("NAME", f"web-{number}") for number in range(count))
    objects = "".join(f"  - {{render: deployment, use: web-{number}.@prod}}\n" for number in range(count))
    return f"blocks:\n{defined.replace('TAG', '$(values.tag)')}objects:\n{objects}"


def templates(count: int) -> str:
    """The same objects as `blocks`, for the library chart."""
    one = '{{ define "NAME" }}\n' + PARENT + '{{ end }}\n{{ define "NAME.@prod" }}\n' + CHILD + "{{ end }}\n"
    one += '---\n{{ include "ph.deployment.render" (include "ph.override" (list "NAME.@prod" .) | fromYaml) }}\n'
    return "".join(one.replace("NAME", f"web-{number}") for number in range(count)).replace("TAG", "{{ .Values.tag }}")


def variables(count: int) -> str:
    return "services:\n  a:\n    image: a\n    environment:\n" + "".join(f"      V{n}: v{n}\n" for n in range(count))


def edges(count: int) -> str:
    """Each service waits for the ten before it."""
    needs = (", ".join(f"s{other}" for other in range(max(0, n - 10), n)) for n in range(count // 10))
    return "services:\n" + "".join(f"  s{n}: {{image: a, depends_on: [{own}]}}\n" for n, own in enumerate(needs))


def mounted(count: int, key: str, mount: str, definition: str) -> str:
    """Ten services that each mount a tenth."""
    mounts = ("".join(f"      - {mount.replace('N', str(n))}\n" for n in range(s, count, 10)) for s in range(10))
    users = "".join(f"  s{s}:\n    image: a\n    {key}:\n{own}" for s, own in enumerate(mounts))
    return f"services:\n{users}{key}:\n" + "".join(f"  v{n}: {definition}\n" for n in range(count))


def volumes(count: int) -> str:
    return mounted(count, "volumes", "vN:/vN", "{}")


def maps(count: int) -> str:
    return mounted(count, "configs", "vN", "{content: text}")


def file_binds(count: int) -> str:
    """One service that mounts one file at many paths."""
    mounts = "".join(f"      - ./small.txt:/f{n}:ro\n" for n in range(count))
    return f"services:\n  a:\n    image: a\n    volumes:\n{mounts}"


def overrides(count: int) -> str:
    blocks = "".join(
        f"        - {{pod_labels: {{l{n}: x}}, containers: [{{env_literal: {{V{n}: x}}}}]}}\n" for n in range(count)
    )
    return f"services:\n  a:\n    image: a\n    x-davit:\n      workload:\n{blocks}"


def folder_configs(count: int) -> str:
    mounts = "".join(f"      - {{source: c{n}, target: /c{n}/file}}\n" for n in range(count))
    configs = "".join(f"  c{n}: {{content: text, labels: {{davit.mountFolder: 'true'}}}}\n" for n in range(count))
    return f"services:\n  a:\n    image: a\n    configs:\n{mounts}configs:\n{configs}"
