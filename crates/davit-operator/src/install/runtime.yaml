apiVersion: v1
kind: Namespace
metadata:
  name: davit-system
  labels: {pod-security.kubernetes.io/enforce: restricted}
---
# As a rule of the CRDs, this would be over the API server's budget for their estimated cost.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: davit-map-size}
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: [boos.mattmoor.io], apiVersions: ["*"], resources: [mutablemaps, immutablemaps], operations: [CREATE, UPDATE]}
  validations:
  - expression: >-
      object.spec.map(key, size(bytes(object.spec[key]))).sum()
      + object.?binaryData.orValue({}).map(key, size(object.binaryData[key]) / 4 * 3).sum() <= 1048576
    message: the values are over the limit of 1 MiB, which is what a ConfigMap holds
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: davit-map-size}
spec: {policyName: davit-map-size, validationActions: [Deny]}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: davit-operator, namespace: davit-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: davit-operator}
rules:
- {apiGroups: [boos.mattmoor.io], resources: [mutablemaps], verbs: [get, list, watch]}
- {apiGroups: [boos.mattmoor.io], resources: [immutablemaps], verbs: [get, list, watch, create, patch, delete]}
- {apiGroups: [boos.mattmoor.io], resources: [mutablemaps/status, immutablemaps/status], verbs: [patch]}
- {apiGroups: [""], resources: [configmaps], verbs: [get, list, watch, create, patch, delete]}
- {apiGroups: [""], resources: [events, pods/eviction], verbs: [create]}
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations]
  resourceNames: [davit-operator]
  verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: davit-operator}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: davit-operator}
subjects: [{kind: ServiceAccount, name: davit-operator, namespace: davit-system}]
---
# Whoever may edit or view a namespace's ConfigMaps may do the same with its maps.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: davit-maps-edit
  labels: {rbac.authorization.k8s.io/aggregate-to-edit: "true"}
rules:
- apiGroups: [boos.mattmoor.io]
  resources: [mutablemaps, immutablemaps]
  verbs: [create, update, patch, delete, deletecollection]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: davit-maps-view
  labels: {rbac.authorization.k8s.io/aggregate-to-view: "true"}
rules:
- {apiGroups: [boos.mattmoor.io], resources: [mutablemaps, immutablemaps], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: davit-operator, namespace: davit-system}
rules:
- {apiGroups: [""], resources: [secrets], verbs: [create]}
- {apiGroups: [""], resources: [secrets], resourceNames: [davit-operator-tls, davit-operator-key], verbs: [get, patch]}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [davit-operator], verbs: [get, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: davit-operator, namespace: davit-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: davit-operator}
subjects: [{kind: ServiceAccount, name: davit-operator, namespace: davit-system}]
---
apiVersion: v1
kind: Service
metadata: {name: davit-operator, namespace: davit-system}
spec:
  selector: {app.kubernetes.io/name: davit-operator}
  ports:
  - {name: webhooks, port: 443, targetPort: webhooks}
  - {name: metrics, port: 8080, targetPort: metrics}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: davit-operator, namespace: davit-system}
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: &pods {app.kubernetes.io/name: davit-operator}
  template:
    metadata: {labels: *pods}
    spec:
      serviceAccountName: davit-operator
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65534
        runAsGroup: 65534
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
      - {maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: *pods}}
      containers:
      - name: operator
        imagePullPolicy: IfNotPresent
        args: [operator]
        env:
        - {name: DAVIT_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
        # Otherwise the allocator holds on to the memory of large requests, which doubles the peak.
        - {name: MIMALLOC_PURGE_DELAY, value: "0"}
        ports:
        - {name: webhooks, containerPort: 8443}
        - {name: metrics, containerPort: 8080}
        readinessProbe: {httpGet: {path: /readyz, port: metrics}, periodSeconds: 2, timeoutSeconds: 2}
        livenessProbe: {httpGet: {path: /healthz, port: metrics}, timeoutSeconds: 5}
        resources:
          requests: {cpu: 50m, memory: 64Mi}
          limits: {memory: 512Mi}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: davit-operator, namespace: davit-system}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: davit-operator}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: davit-operator, namespace: davit-system}
spec: {selfSigned: {}}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: davit-operator, namespace: davit-system}
spec:
  secretName: davit-operator-tls
  commonName: davit-operator
  dnsNames: [davit-operator.davit-system.svc]
  issuerRef: {name: davit-operator}
