{{/* The keys of a container. Each helper takes (run, container). */}}

{{- define "davit.container" }}
  {{- $run := first . }}{{ $container := last . }}
  {{- template "davit.text" (append . "name") }}
  {{- template "davit.text_list" (append . "command") }}
  {{- template "davit.text_list" (append . "args") }}
  {{- template "davit.container_ports" . }}
  {{- template "davit.env" . }}
  {{- template "davit.env_from" . }}
  {{- template "davit.list_or_dict" (list $run $container "volumeMounts" "davit.key_is_mount" "") }}
  {{- if kindIs "map" $container.resources }}
    {{- template "davit.only" (list $run $container.resources "core.v1.ResourceRequirements" "resources") }}
  {{- end }}
  {{- template "davit.only" (list $run $container "core.v1.Container" "containers") }}
{{- end }}

{{- define "davit.complete_container" }}
  {{- $container := last . }}
  {{- template "davit.default" (list $container "name" "container") }}
  {{- template "davit.default" (list $container "imagePullPolicy" "IfNotPresent") }}
  {{- template "davit.default_protocols" . }}
  {{- template "davit.need" (list (first .) $container.image (printf "an `image` in the container `%v`" $container.name)) }}
{{- end }}

{{- define "davit.key_is_mount" }}
  {{- template "davit.default" (list (last .) (ternary "mountPath" "name" (hasPrefix "/" (first .))) (first .)) }}
{{- end }}

{{/* The five groups in their order, and then Kubernetes' own `env`, which may refer to them. */}}
{{- define "davit.env" }}
  {{- $run := first . }}{{ $container := last . }}
  {{- template "davit.list_or_dict" (list $run $container "env" "davit.key_is_name" "value") }}
  {{- $own := $container.env | default list }}
  {{- if hasKey $container "env" }}{{ $_ := set $container "env" list }}{{ end }}
  {{- template "davit.env_map" (append . "env_literal") }}
  {{- template "davit.env_groups" (concat . (list "env_values_configmap" "configmap" "configMapKeyRef" "name" "key")) }}
  {{- template "davit.env_groups" (concat . (list "env_values_secret" "secret" "secretKeyRef" "name" "key")) }}
  {{- template "davit.env_map" (append . "env_from_field_ref") }}
  {{- template "davit.env_groups" (concat . (list "env_from_resource_ref" "container" "resourceFieldRef" "containerName" "resource")) }}
  {{- with $own }}{{ $_ := set $container "env" (concat $container.env .) }}{{ end }}
{{- end }}

{{/* (run, container, key). A map from a variable to its value, or to a field of the pod. */}}
{{- define "davit.env_map" }}
  {{- $container := index . 1 }}{{ $key := last . }}
  {{- template "davit.text_map" . }}
  {{- if hasKey $container $key }}
    {{- $env := $container.env | default list }}
    {{- range $name, $value := get $container $key }}
      {{- if eq $key "env_literal" }}
        {{- $env = append $env (dict "name" $name "value" $value) }}
      {{- else }}
        {{- $env = append $env (dict "name" $name "valueFrom" (dict "fieldRef" (dict "fieldPath" $value))) }}
      {{- end }}
    {{- end }}
    {{- $_ := unset (set $container "env" $env) $key }}
  {{- end }}
{{- end }}

{{/* (run, container, key, OWNER, Kubernetes' names for the source, the owner and the key). A list of `{OWNER, values}`. */}}
{{- define "davit.env_groups" }}
  {{- $run := first . }}{{ $container := index . 1 }}{{ $key := index . 2 }}{{ $owner := index . 3 }}
  {{- template "davit.items" (list $run $container $key) }}
  {{- if hasKey $container $key }}
    {{- $env := $container.env | default list }}
    {{- range $group := get $container $key }}
      {{- template "davit.only" (list $run $group (list $owner "values") $key) }}
      {{- template "davit.text_map" (list $run $group "values") }}
      {{- /* Resources are those of the variable's own container by default. */}}
      {{- template "davit.need" (list $run (or (hasKey $group $owner) (eq $owner "container")) (printf "`%s` in each item of `%s`" $owner $key)) }}
      {{- range $name, $value := $group.values }}
        {{- $source := dict (index $ 6) $value }}
        {{- if hasKey $group $owner }}{{ $_ := set $source (index $ 5) (get $group $owner) }}{{ end }}
        {{- $env = append $env (dict "name" $name "valueFrom" (dict (index $ 4) $source)) }}
      {{- end }}
    {{- end }}
    {{- $_ := unset (set $container "env" $env) $key }}
  {{- end }}
{{- end }}

{{/* `{configmaps: […], secrets: […]}`, or Kubernetes' own list. */}}
{{- define "davit.env_from" }}
  {{- $run := first . }}{{ $lists := (last .).envFrom }}
  {{- if kindIs "map" $lists }}
    {{- template "davit.only" (list $run $lists (list "configmaps" "secrets") "envFrom") }}
    {{- $items := list }}
    {{- range $key, $field := dict "configmaps" "configMapRef" "secrets" "secretRef" }}
      {{- template "davit.name_list" (list $run $lists $key) }}
      {{- range index $lists $key }}{{ $items = append $items (dict $field .) }}{{ end }}
    {{- end }}
    {{- $_ := set (last .) "envFrom" $items }}
  {{- end }}
{{- end }}
