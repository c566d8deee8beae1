{{/* Parts of objects, for charts that write the rest themselves. Each is cut from what the renders' own helpers make. */}}

{{/* These take a block. */}}
{{- define "ph.deployment.spec.render" }}{{ template "davit.spec" (list "deployment.spec" . "deployment") }}{{ end }}
{{- define "ph.statefulset.spec.render" }}{{ template "davit.spec" (list "statefulset.spec" . "statefulset") }}{{ end }}
{{- define "ph.job_spec.render" }}{{ template "davit.spec" (list "job_spec" . "job") }}{{ end }}
{{- define "ph.pvc.specs.render" }}{{ template "davit.spec" (list "pvc.specs" . "pvc") }}{{ end }}
{{- define "ph.ingress_spec.render" }}{{ template "davit.spec" (list "ingress_spec" . "ingress") }}{{ end }}

{{- define "ph.deployment.template.render" }}{{ template "davit.part" (list "deployment.template" . "deployment" "spec.template") }}{{ end }}
{{- define "ph.pod.spec.render" }}{{ template "davit.part" (list "pod.spec" . "pod" "spec") }}{{ end }}
{{- define "ph.pod.containers.render" }}{{ template "davit.part" (list "pod.containers" . "pod" "spec.containers") }}{{ end }}
{{- define "ph.pod_volumes.render" }}{{ template "davit.part" (list "pod_volumes" . "pod" "spec.volumes") }}{{ end }}
{{- define "ph.init_containers.render" }}{{ template "davit.part" (list "init_containers" . "pod" "spec.initContainers:") }}{{ end }}

{{- define "ph.deployment.selector.render" }}{{ template "davit.labels" (list "deployment.selector" .) }}{{ end }}
{{- define "ph.service.selector.render" }}{{ template "davit.labels" (list "service.selector" .) }}{{ end }}

{{- define "ph.ingress_rules.single.render" }}{{ template "davit.paths" (list . "") }}{{ end }}
{{- define "ph.ingress_rules.single.v16+.render" }}{{ template "davit.paths" (list . "1.16") }}{{ end }}
{{- define "ph.ingress_rules.single.v20+.render" }}{{ template "davit.paths" (list . "1.20") }}{{ end }}

{{/* A Role has hardly a field but its metadata. */}}
{{- define "ph.meta.render" }}
  {{- $run := dict "what" "ph.meta.render" "strict" true }}
  {{- template "davit.start" (list $run .) }}
  {{- template "davit.build" (list (set $run "keys" (omit $run.keys "rules")) "role") }}
  {{- template "davit.need" (list $run $run.body.metadata.name "`name`") }}
  {{- template "davit.cut" (list $run.body "metadata:") }}
{{- end }}

{{/* This takes a volume. */}}
{{- define "ph.pod_volume.render" }}
  {{- $run := dict "what" "ph.pod_volume.render" "strict" true }}
  {{- template "davit.start_settled" (list $run .) }}
  {{- template "davit.need" (list $run $run.keys.name "`name`") }}
  {{- template "davit.part" (list "pod_volume" (dict "volumes" (list $run.keys)) "pod" "spec.volumes") }}
{{- end }}

{{/* These take a container. */}}
{{- define "ph.container.render" }}{{ template "davit.of_container" (list "container" . "" "") }}{{ end }}
{{- define "ph.command.render" }}{{ template "davit.of_container" (list "command" . "command" "command:") }}{{ end }}
{{- define "ph.args.render" }}{{ template "davit.of_container" (list "args" . "args" "args:") }}{{ end }}
{{- define "ph.container_liveness_probe.render" }}{{ template "davit.of_container" (list "container_liveness_probe" . "liveness" "livenessProbe:") }}{{ end }}
{{- define "ph.container_readiness_probe.render" }}{{ template "davit.of_container" (list "container_readiness_probe" . "readiness" "readinessProbe:") }}{{ end }}
{{- define "ph.container_startup_probe.render" }}{{ template "davit.of_container" (list "container_startup_probe" . "startup" "startupProbe:") }}{{ end }}
{{- define "ph.env.render" }}{{ template "davit.of_container" (list "env" . "env" "env") }}{{ end }}
{{- define "ph.env_values_configmap.render" }}{{ template "davit.of_container" (list "env_values_configmap" . "env_values_configmap" "env") }}{{ end }}
{{- define "ph.env_values_secret.render" }}{{ template "davit.of_container" (list "env_values_secret" . "env_values_secret" "env") }}{{ end }}
{{- define "ph.env_values_from_field_ref.render" }}{{ template "davit.of_container" (list "env_values_from_field_ref" . "env_from_field_ref" "env") }}{{ end }}
{{- define "ph.env_values_from_resource_ref.render" }}{{ template "davit.of_container" (list "env_values_from_resource_ref" . "env_from_resource_ref" "env") }}{{ end }}
{{- define "ph.env_from.render" }}{{ template "davit.of_container" (list "env_from" . "envFrom" "envFrom") }}{{ end }}
{{- define "ph.container.ports.render" }}{{ template "davit.of_container" (list "container.ports" . "ports" "ports") }}{{ end }}
{{- define "ph.container.volume_mounts.render" }}{{ template "davit.of_container" (list "container.volume_mounts" . "volumeMounts" "volumeMounts") }}{{ end }}
{{- define "ph.container.resources.render" }}{{ template "davit.of_container" (list "container.resources" . "resources" "resources") }}{{ end }}

{{/* (map, path). Prints what is there, with its key if the path ends in `:`, or nothing if it is empty. */}}
{{- define "davit.cut" }}
  {{- $value := first . }}{{ $keys := trimSuffix ":" (last .) | splitList "." }}
  {{- range $keys }}{{ $value = get ($value | default dict) . }}{{ end }}
  {{- with $value }}{{ template "davit.yaml" (ternary (dict (last $keys) .) . (hasSuffix ":" (last $))) }}{{ end }}
{{- end }}

{{/* (fragment, block, render, path) */}}
{{- define "davit.part" }}
  {{- $run := dict "what" (printf "ph.%s.render" (first .)) "strict" (eq (last .) "spec:") }}
  {{- template "davit.start" (list $run (index . 1)) }}
  {{- template "davit.build" (list $run (index . 2)) }}
  {{- template "davit.cut" (list $run.body (last .)) }}
{{- end }}

{{/* (fragment, block, render). A whole `spec` is checked as its object would be. */}}
{{- define "davit.spec" }}{{ template "davit.part" (append . "spec:") }}{{ end }}

{{/* (fragment, block) */}}
{{- define "davit.labels" }}
  {{- $run := dict "what" (printf "ph.%s.render" (first .)) }}
  {{- template "davit.start_settled" (list $run (index . 1)) }}
  {{- template "davit.translate.selector" $run }}
  {{- template "davit.cut" (list $run.keys "selector.matchLabels") }}
{{- end }}

{{/* (block, the version to use in place of its own) */}}
{{- define "davit.paths" }}
  {{- $run := dict "what" "ph.ingress_rules.single.render" }}
  {{- template "davit.start" (list $run (first .)) }}
  {{- $keys := pick $run.keys "rules_path" "version" }}
  {{- with last . }}{{ $_ := set $keys "version" . }}{{ end }}
  {{- template "davit.build" (list (set $run "keys" $keys) "ingress") }}
  {{- range $run.body.spec.rules }}{{ template "davit.cut" (list . "http.paths:") }}{{ end }}
{{- end }}

{{/* (fragment, container, how the keys that it reads begin, path). No path means a list of the container itself. */}}
{{- define "davit.of_container" }}
  {{- $run := dict "what" (printf "ph.%s.render" (first .)) }}
  {{- template "davit.start_settled" (list $run (index . 1)) }}
  {{- $container := $run.keys }}
  {{- range keys $container }}{{ if not (hasPrefix (index $ 2) .) }}{{ $_ := unset $container . }}{{ end }}{{ end }}
  {{- template "davit.container" (list $run $container) }}
  {{- template "davit.complete_container" (list $run $container) }}
  {{- template "davit.fit" (list $run $container "core.v1.Container" "container.") }}
  {{- if last . }}{{ template "davit.cut" (list $container (last .)) }}{{ else }}{{ template "davit.yaml" (list $container) }}{{ end }}
{{- end }}
