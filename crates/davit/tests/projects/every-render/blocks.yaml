# The renders and keys that the cases in tests/blocks do not reach.
blocks:
  agent:
    name: agent
    selector: {app: agent}
    minReadySeconds: 5
    hostPID: true
    containers_dict:
      agent:
        image: agent:1
        env_dict: {B: 1.10, A: 0440, C: {valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}}
        ports_dict: {http: 8080, "53": {protocol: UDP}}
    template: {spec: {containers: [{name: agent, tty: true}]}}
    ports_dict: {web: {service: 80, pod: http}}
    minAvailable: 50%
    policyTypes: [Ingress]
    ingress: [{}]
objects:
  - {render: daemonset, use: agent}
  - {render: service, use: agent}
  - {render: pdb, use: agent}
  - {render: network_policy, use: agent}
  - {render: clusterrole, use: {name: "system:reader", rules: []}}
  - {render: raw, use: {apiVersion: v1, kind: LimitRange, metadata: {name: small}, spec: {limits: [{type: Pod, max: {cpu: 1}}]}}}
