# What the operator of commit 09782f6 stored, without the fields that the API server sets.
apiVersion: v1
items:
- apiVersion: boos.mattmoor.io/v1alpha1
  kind: ImmutableMap
  metadata:
    annotations:
      davit.dev/source-version: c230a30a-f150-46ef-ac45-88f4a6ee4624/1
    labels:
      davit.dev/snapshot-of: foo
    name: foo-00001
  spec:
    key: "1"
- apiVersion: boos.mattmoor.io/v1alpha1
  kind: ImmutableMap
  metadata:
    annotations:
      davit.dev/source-version: c230a30a-f150-46ef-ac45-88f4a6ee4624/2
    labels:
      davit.dev/snapshot-of: foo
    name: foo-00002
  spec:
    key: "2"
- apiVersion: v1
  data:
    key: "1"
  immutable: true
  kind: ConfigMap
  metadata:
    annotations:
      davit.dev/source-version: c230a30a-f150-46ef-ac45-88f4a6ee4624/1
    labels:
      davit.dev/snapshot-of: foo
    name: foo-00001
- apiVersion: v1
  data:
    key: "2"
  immutable: true
  kind: ConfigMap
  metadata:
    annotations:
      davit.dev/source-version: c230a30a-f150-46ef-ac45-88f4a6ee4624/2
    labels:
      davit.dev/snapshot-of: foo
    name: foo-00002
- apiVersion: v1
  data:
    key: MQ==
  immutable: true
  kind: Secret
  metadata:
    annotations:
      davit.dev/source-version: 3d1003dd-f41c-434e-a4eb-6148a1ff714d/285
    labels:
      davit.dev/snapshot-of: foo
    name: foo-00001
  type: Opaque
- apiVersion: v1
  data:
    key: Mg==
  immutable: true
  kind: Secret
  metadata:
    annotations:
      davit.dev/source-version: 3d1003dd-f41c-434e-a4eb-6148a1ff714d/294
    labels:
      davit.dev/snapshot-of: foo
    name: foo-00002
  type: Opaque
kind: List
