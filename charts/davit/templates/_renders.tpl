{{/* Each takes a block, as a map or as YAML text, and gives one object. */}}
{{- define "ph.pod.render" }}{{ template "davit.object" (list "pod" .) }}{{ end }}
{{- define "ph.deployment.render" }}{{ template "davit.object" (list "deployment" .) }}{{ end }}
{{- define "ph.statefulset.render" }}{{ template "davit.object" (list "statefulset" .) }}{{ end }}
{{- define "ph.daemonset.render" }}{{ template "davit.object" (list "daemonset" .) }}{{ end }}
{{- define "ph.job.render" }}{{ template "davit.object" (list "job" .) }}{{ end }}
{{- define "ph.cronjob.render" }}{{ template "davit.object" (list "cronjob" .) }}{{ end }}
{{- define "ph.test.render" }}{{ template "davit.object" (list "test" .) }}{{ end }}
{{- define "ph.curl_test.render" }}{{ template "davit.object" (list "curl_test" .) }}{{ end }}
{{- define "ph.service.render" }}{{ template "davit.object" (list "service" .) }}{{ end }}
{{- define "ph.ingress.render" }}{{ template "davit.object" (list "ingress" .) }}{{ end }}
{{- define "ph.ingress_class.render" }}{{ template "davit.object" (list "ingress_class" .) }}{{ end }}
{{- define "ph.network_policy.render" }}{{ template "davit.object" (list "network_policy" .) }}{{ end }}
{{- define "ph.hpa.render" }}{{ template "davit.object" (list "hpa" .) }}{{ end }}
{{- define "ph.pdb.render" }}{{ template "davit.object" (list "pdb" .) }}{{ end }}
{{- define "ph.configmap.render" }}{{ template "davit.object" (list "configmap" .) }}{{ end }}
{{- define "ph.configmap_literal.render" }}{{ template "davit.object" (list "configmap_literal" .) }}{{ end }}
{{- define "ph.secret.render" }}{{ template "davit.object" (list "secret" .) }}{{ end }}
{{- define "ph.secret_tls.render" }}{{ template "davit.object" (list "secret_tls" .) }}{{ end }}
{{- define "ph.pvc.render" }}{{ template "davit.object" (list "pvc" .) }}{{ end }}
{{- define "ph.sa.render" }}{{ template "davit.object" (list "sa" .) }}{{ end }}
{{- define "ph.role.render" }}{{ template "davit.object" (list "role" .) }}{{ end }}
{{- define "ph.role_binding.render" }}{{ template "davit.object" (list "role_binding" .) }}{{ end }}
{{- define "ph.clusterrole.render" }}{{ template "davit.object" (list "clusterrole" .) }}{{ end }}
{{- define "ph.clusterrole_binding.render" }}{{ template "davit.object" (list "clusterrole_binding" .) }}{{ end }}

{{/* Other names that prefapp-helm has. Its last two give nothing, and charts may call them all the same. */}}
{{- define "ph.pod.artifact" }}{{ template "ph.pod.render" . }}{{ end }}
{{- define "ph.curl_test.template" }}{{ template "ph.curl_test.render" . }}{{ end }}
{{- define "ph.deployment.artifact" }}{{ end }}
{{- define "ph.hpa.artifact" }}{{ end }}

{{/* The block is the whole object, of any kind. */}}
{{- define "ph.raw.render" }}
  {{- $run := dict "what" "ph.raw.render" "strict" true }}
  {{- template "davit.start_settled" (list $run .) }}
  {{- template "davit.expect" (list $run $run.keys "metadata" "map") }}
  {{- template "davit.need" (list $run (and $run.keys.apiVersion $run.keys.kind) "`apiVersion` and `kind`") }}
  {{- template "davit.need" (list $run (get ($run.keys.metadata | default dict) "name") "`metadata.name`") }}
  {{- printf "\n%s\n" (include "davit.yaml" (omit $run.keys "SKIP")) }}
{{- end }}

{{/*
A row for each render. `translate` and `complete` name the helpers that run before and after the block's keys go to
their places. `earlier` is the API version that the kind had before the minor version `since` of Kubernetes.
*/}}
{{- define "davit.renders" -}}
{
  "pod": {"type": "v1/Pod", "translate": "pod", "complete": "pod"},
  "deployment": {"type": "apps/v1/Deployment", "translate": "workload", "complete": "workload"},
  "statefulset": {"type": "apps/v1/StatefulSet", "translate": "workload", "complete": "workload"},
  "daemonset": {"type": "apps/v1/DaemonSet", "translate": "workload", "complete": "workload"},
  "job": {"type": "batch/v1/Job", "translate": "template", "complete": "job"},
  "cronjob": {"type": "batch/v1/CronJob", "translate": "cronjob", "complete": "cronjob",
              "since": 21, "earlier": "batch/v1beta1"},
  "test": {"type": "v1/Pod", "translate": "pod", "complete": "test"},
  "curl_test": {"type": "v1/Pod", "translate": "curl_test", "complete": "test"},
  "service": {"type": "v1/Service", "translate": "service", "complete": "service"},
  "ingress": {"type": "networking.k8s.io/v1/Ingress", "translate": "ingress", "complete": "ingress",
              "since": 20, "earlier": "networking.k8s.io/v1beta1"},
  "ingress_class": {"type": "networking.k8s.io/v1/IngressClass", "translate": "ingress_class"},
  "network_policy": {"type": "networking.k8s.io/v1/NetworkPolicy", "translate": "network_policy"},
  "hpa": {"type": "autoscaling/v2/HorizontalPodAutoscaler", "complete": "hpa",
          "since": 26, "earlier": "autoscaling/v2beta2"},
  "pdb": {"type": "policy/v1/PodDisruptionBudget", "translate": "selector"},
  "configmap": {"type": "v1/ConfigMap", "translate": "configmap", "needs_values": true},
  "configmap_literal": {"type": "v1/ConfigMap"},
  "secret": {"type": "v1/Secret", "translate": "secret", "needs_values": true},
  "secret_tls": {"type": "v1/Secret", "translate": "secret_tls", "needs_values": true},
  "pvc": {"type": "v1/PersistentVolumeClaim", "translate": "pvc", "complete": "pvc"},
  "sa": {"type": "v1/ServiceAccount", "translate": "sa"},
  "role": {"type": "rbac.authorization.k8s.io/v1/Role"},
  "role_binding": {"type": "rbac.authorization.k8s.io/v1/RoleBinding"},
  "clusterrole": {"type": "rbac.authorization.k8s.io/v1/ClusterRole"},
  "clusterrole_binding": {"type": "rbac.authorization.k8s.io/v1/ClusterRoleBinding"}
}
{{- end }}
