apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: mutablemaps.boos.mattmoor.io
spec:
  group: boos.mattmoor.io
  scope: Namespaced
  names: {kind: MutableMap, plural: mutablemaps, singular: mutablemap, shortNames: [mm]}
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources: {status: {}}
    additionalPrinterColumns:
    - {name: Snapshot, type: string, jsonPath: .status.snapshot}
    - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    schema:
      openAPIV3Schema:
        description: Configuration that may be edited. Each generation is kept as an ImmutableMap, to which workloads are pinned.
        type: object
        x-kubernetes-validations:
        - rule: size(self.metadata.name) <= 247
          message: the name has at most 247 characters, to leave room for a snapshot's number
        - rule: "!self.metadata.name.matches('-0[0-9]{4}$')"
          message: the name must not end like that of a snapshot, such as -00001
        properties:
          status:
            type: object
            properties:
              observedGeneration: {type: integer, description: The newest generation that is known to have a snapshot.}
              snapshot: {type: string, description: The name of that snapshot.}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: immutablemaps.boos.mattmoor.io
spec:
  group: boos.mattmoor.io
  scope: Namespaced
  names: {kind: ImmutableMap, plural: immutablemaps, singular: immutablemap, shortNames: [im]}
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources: {status: {}}
    additionalPrinterColumns:
    - {name: Source, type: string, jsonPath: '.metadata.labels.davit\.dev/snapshot-of'}
    - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    schema:
      openAPIV3Schema:
        description: Configuration that cannot be changed. It gives a ConfigMap of the same name.
        type: object
        x-kubernetes-validations:
        - rule: has(self.binaryData) == has(oldSelf.binaryData)
          message: &fixed an ImmutableMap is immutable; edit its MutableMap
        properties:
          spec:
            x-kubernetes-validations: [{rule: self == oldSelf, message: *fixed}]
          binaryData:
            x-kubernetes-validations: [{rule: self == oldSelf, message: *fixed}]
          status:
            type: object
            properties:
              configMapUID: {type: string, description: The ConfigMap that was last seen to have this content.}
---
# What the schemas of both have in common.
x-kubernetes-validations:
- rule: "!has(self.binaryData) || self.binaryData.all(key, !(key in self.spec))"
  message: a key is in both spec and binaryData
properties:
  spec:
    description: The keys and their texts, as under `data` in a ConfigMap.
    type: object
    default: {}
    maxProperties: 10000
    additionalProperties: {type: string}
    x-kubernetes-validations: &keys
    - rule: self.all(key, size(key) <= 253 && key.matches('^[-._a-zA-Z0-9]+$') && key != '.' && !key.startsWith('..'))
      message: a key has at most 253 letters, digits, '-', '_' and '.', and is not '.' and does not start with '..'
  binaryData:
    description: The keys whose values are not text, in base64.
    type: object
    maxProperties: 10000
    # Not `format: byte`, which the rules would decode as the URL variant of base64.
    additionalProperties: {type: string, pattern: '^([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$'}
    x-kubernetes-validations: *keys
  status:
    properties:
      conditions:
        type: array
        items:
          type: object
          properties:
            type: {type: string}
            status: {type: string}
            reason: {type: string}
            message: {type: string}
            lastTransitionTime: {type: string, format: date-time}
