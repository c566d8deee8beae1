{{/* The keys of a pod, and of the workloads that run pods. Each helper takes the run. */}}

{{/* Leaves the keys in the block under Kubernetes' names, from where they find their places. */}}
{{- define "davit.translate.pod" }}
  {{- $run := . }}{{ $keys := .keys }}
  {{- if not (hasKey . "template") }}{{ $_ := set . "template" .body }}{{ end }}
  {{- template "davit.rename" (list $run $keys "initContainers" "init_containers") }}
  {{- range $key := list "init_containers" "containers" }}
    {{- template "davit.list_or_dict" (list $run $keys $key "davit.key_is_name" "") }}
    {{- range index $keys $key }}{{ template "davit.container" (list $run .) }}{{ end }}
  {{- end }}
  {{- template "davit.rename" (list $run $keys "init_containers" "initContainers") }}
  {{- template "davit.list_or_dict" (list $run $keys "volumes" "davit.key_is_name" "") }}
  {{- range $keys.volumes }}{{ if deepEqual .emptyDir true }}{{ $_ := set . "emptyDir" dict }}{{ end }}{{ end }}
  {{- template "davit.name_list" (list $run $keys "imagePullSecrets") }}
  {{- /* prefapp-helm leaves these out when empty, and a changed template would restart the pods. */}}
  {{- range $key, $value := pick $keys "serviceAccountName" "restartPolicy" "nodeSelector" "affinity" "tolerations"
                                       "topologySpreadConstraints" "securityContext" "hostAliases" }}
    {{- if not $value }}{{ $_ := unset $keys $key }}{{ end }}
  {{- end }}
{{- end }}

{{- define "davit.complete.pod" }}
  {{- $run := . }}
  {{- template "davit.branch" (list $run .template "spec") }}
  {{- $spec := .template.spec }}
  {{- range $key := list "initContainers" "containers" }}
    {{- template "davit.items" (list $run $spec $key) }}
    {{- range index $spec $key }}{{ template "davit.complete_container" (list $run .) }}{{ end }}
  {{- end }}
  {{- template "davit.need" (list $run $spec.containers "a container, in `containers` or `containers_dict`") }}
{{- end }}

{{- define "davit.translate.template" }}
  {{- $run := . }}{{ $metadata := dict }}
  {{- range $field := list "labels" "annotations" }}
    {{- $key := print "pod_" $field }}
    {{- template "davit.text_map" (list $run $run.keys $key) }}
    {{- if hasKey $run.keys $key }}{{ $_ := set $metadata $field (get $run.keys $key) }}{{ end }}
    {{- $_ := unset $run.keys $key }}
  {{- end }}
  {{- $_ := set . "template" (ternary dict (dict "metadata" $metadata) (empty $metadata)) }}
  {{- $_ = set .body "spec" (dict "template" .template) }}
  {{- template "davit.translate.pod" . }}
{{- end }}

{{/* A flat map of labels, or Kubernetes' own selector. */}}
{{- define "davit.translate.selector" }}
  {{- template "davit.expect" (list . .keys "selector" "map") }}
  {{- if hasKey .keys "selector" }}
    {{- if not (pick .keys.selector "matchLabels" "matchExpressions") }}
      {{- $_ := set .keys "selector" (dict "matchLabels" .keys.selector) }}
    {{- end }}
    {{- template "davit.text_map" (list . .keys.selector "matchLabels") }}
  {{- end }}
{{- end }}

{{- define "davit.translate.workload" }}
  {{- template "davit.unquote" (list . .keys "replicas" "int") }}
  {{- /* A negative number leaves it to an autoscaler. */}}
  {{- if lt (int .keys.replicas) 0 }}{{ $_ := unset .keys "replicas" }}{{ end }}
  {{- template "davit.translate.selector" . }}
  {{- template "davit.translate.template" . }}
{{- end }}

{{- define "davit.complete.workload" }}
  {{- template "davit.expect" (list . .body.spec "selector" "map") }}
  {{- $run := . }}{{ $selector := .body.spec.selector | default dict }}
  {{- template "davit.need" (list $run (or $selector.matchLabels $selector.matchExpressions) "a `selector` with at least one label") }}
  {{- template "davit.branch" (list $run .template "metadata") }}
  {{- template "davit.text_map" (list $run $selector "matchLabels") }}
  {{- template "davit.text_map" (list $run .template.metadata "labels") }}
  {{- template "davit.default" (list .template.metadata "labels" dict) }}
  {{- $labels := .template.metadata.labels }}
  {{- range $key, $wanted := $selector.matchLabels }}
    {{- if not (hasKey $labels $key) }}
      {{- $_ := set $labels $key $wanted }}
    {{- else if ne (get $labels $key) $wanted }}
      {{- template "davit.fail" (list $run (printf "the pods' label `%s` must be the selector's" $key)) }}
    {{- end }}
  {{- end }}
  {{- template "davit.complete.pod" . }}
{{- end }}

{{- define "davit.complete.job" }}
  {{- template "davit.complete.pod" . }}
  {{- template "davit.default" (list .template.spec "restartPolicy" "Never") }}
{{- end }}

{{- define "davit.translate.cronjob" }}
  {{- /* With prefapp-helm, many a schedule needed a second pair of quotes. */}}
  {{- with .keys.schedule }}{{ $_ := set $.keys "schedule" (toString . | trimAll `"'`) }}{{ end }}
  {{- template "davit.translate.template" . }}
  {{- $_ := set .body "spec" (dict "jobTemplate" (pick .body "spec")) }}
{{- end }}

{{- define "davit.complete.cronjob" }}
  {{- template "davit.need" (list . .body.spec.schedule "`schedule`") }}
  {{- template "davit.default" (list .body.spec "suspend" false) }}
  {{- template "davit.complete.job" . }}
{{- end }}

{{- define "davit.complete.hpa" }}
  {{- template "davit.default" (list .body "spec" dict) }}
  {{- template "davit.default" (list .body.spec "minReplicas" 1) }}
{{- end }}
