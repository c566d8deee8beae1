{{/* Puts the values in their places. Takes objects.yaml, its items by id, secrets.yaml and the values. */}}
{{- define "davit.export.values" -}}
  {{- $model := index . 0 }}{{ $index := index . 1 }}{{ $secrets := index . 2 }}{{ $values := index . 3 -}}
  {{- range $name, $places := $model.services -}}
    {{- $own := get $values.services $name -}}
    {{- $workload := (get $index $places.workload | first).object -}}
    {{- $pod := (get $workload.spec "jobTemplate" | default $workload).spec.template.spec -}}
    {{- range $variables := list (dig "services" $name "environment" dict $secrets) $own.environment -}}
      {{- $data := dict -}}
      {{- range $variable, $value := $variables }}{{ $_ := set $data (dig "keys" $variable $variable $places) $value }}{{ end -}}
      {{- include "davit.export.data" (list (get $index $places.secret) $data) -}}
    {{- end -}}
    {{- $before := include "davit.export.amounts" (first $pod.containers) -}}
    {{- $followers := list -}}
    {{- range $pod.initContainers -}}
      {{- if and (hasPrefix "davit-" .name) (eq (toJson (.resources | default dict)) $before) }}{{ $followers = append $followers . }}{{ end -}}
    {{- end -}}
    {{- range $container := concat $pod.containers ($pod.initContainers | default list) -}}
      {{- if has $container.name (append ($places.helpers | default list) $places.container) -}}
        {{- $_ := set $container "image" (required (printf "services.%s.image is not set" $name) $own.image) -}}
        {{- if or $own.resources (hasKey $container "resources") -}}
          {{- $_ := set $container "resources" dict -}}
          {{- include "davit.export.merge" (list $container.resources ($own.resources | default dict)) -}}
        {{- end -}}
      {{- end -}}
      {{- if eq $container.name $places.container -}}
        {{- include "davit.export.variables" (list $container (get $index $places.secret | first)) -}}
      {{- end -}}
    {{- end -}}
    {{- $after := include "davit.export.amounts" (first $pod.containers) -}}
    {{- if ne $after $before }}{{ range $followers }}{{ $_ := set . "resources" (fromJson $after) }}{{ end }}{{ end -}}
    {{- if and (not (kindIs "invalid" $own.replicas)) (or (hasKey $workload.spec "replicas") (ne (int $own.replicas) 1)) -}}
      {{- $_ := set $workload.spec "replicas" $own.replicas -}}
    {{- end -}}
    {{- range $claim := $workload.spec.volumeClaimTemplates -}}
      {{- with get ($own.storage | default dict) $claim.metadata.name }}{{ include "davit.export.claim" (list $claim .) }}{{ end -}}
    {{- end -}}
    {{- if and $own.hosts (not (deepEqual $own.hosts $places.hosts)) -}}
      {{- range $places.routes }}{{ include "davit.export.hosts" (list (get $index . | first) $places.hosts $own.hosts) }}{{ end -}}
    {{- end -}}
  {{- end -}}
  {{- range $name, $own := $values.volumes -}}
    {{- include "davit.export.claim" (list (get $index (print "persistentvolumeclaim/" $name) | first).object $own) -}}
  {{- end -}}
  {{- range $name, $data := $values.configs -}}
    {{- $items := concat (get $index (print "configmap/" $name) | default list) (get $index (print "mutablemap/" $name) | default list) -}}
    {{- include "davit.export.data" (list $items $data) -}}
  {{- end -}}
  {{- range $all := list $secrets.secrets $values.secrets -}}
    {{- range $name, $data := $all -}}
      {{- $items := get $index (print "secret/" $name) | required (printf "secrets: the chart has no Secret %q" $name) -}}
      {{- include "davit.export.data" (list $items $data) -}}
    {{- end -}}
  {{- end -}}
  {{- range $item := $model.items -}}
    {{- range $key, $field := $item.required -}}
      {{- if not (hasKey (get $item.object $field) $key) -}}
        {{- fail (printf "%s has no value for %s; pass the chart's secrets.yaml with -f, or set it" $item.id $key) -}}
      {{- end -}}
    {{- end -}}
  {{- end -}}
{{- end -}}

{{/* A container's CPU and memory, as JSON. davit's own init containers have those of the pod's first container. */}}
{{- define "davit.export.amounts" -}}
  {{- $amounts := dict -}}
  {{- range $kind, $all := pick (.resources | default dict) "requests" "limits" -}}
    {{- with pick $all "cpu" "memory" }}{{ $_ := set $amounts $kind . }}{{ end -}}
  {{- end -}}
  {{- toJson $amounts -}}
{{- end -}}

{{/* Sets keys in ConfigMaps, MutableMaps or Secrets. Takes their items, and values that are scalars or {base64: …}. */}}
{{- define "davit.export.data" -}}
  {{- $data := index . 1 -}}
  {{- range $item := index . 0 -}}
    {{- $object := $item.object }}{{ $isSecret := eq $object.kind "Secret" -}}
    {{- $usual := eq $object.kind "MutableMap" | ternary "spec" (and (hasKey $object "stringData") (not (hasKey $object "data")) | ternary "stringData" "data") -}}
    {{- range $key, $value := $data -}}
      {{- if not (kindIs "invalid" $value) -}}
        {{- $field := dig "required" $key $usual $item -}}
        {{- if kindIs "map" $value -}}
          {{- $field = ternary "data" "binaryData" $isSecret }}{{ $value = $value.base64 -}}
        {{- else -}}
          {{- if not (kindIs "string" $value) }}{{ $value = toJson $value }}{{ end -}}
          {{- if and $isSecret (eq $field "data") }}{{ $value = b64enc $value }}{{ end -}}
        {{- end -}}
        {{- range list "data" "binaryData" "stringData" "spec" }}{{ with get $object . }}{{ $_ := unset . $key }}{{ end }}{{ end -}}
        {{- $_ := set $object $field (set (get $object $field | default dict) $key $value) -}}
      {{- end -}}
    {{- end -}}
  {{- end -}}
{{- end -}}

{{/* Gives a container each key of a Secret, unless it takes the whole. Takes the container, and the Secret's item. */}}
{{- define "davit.export.variables" -}}
  {{- $container := index . 0 }}{{ $item := index . 1 }}{{ $secret := $item.object }}{{ $name := $secret.metadata.name -}}
  {{- $keys := $secret.data | default $secret.stringData | default dict -}}
  {{- if not (has (dict "secretRef" (dict "name" $name)) ($container.envFrom | default list)) -}}
    {{- $kept := list }}{{ $given := dict -}}
    {{- range $container.env -}}
      {{- $source := dig "valueFrom" "secretKeyRef" (dict "name" "") . -}}
      {{- if eq $source.name $name }}{{ $_ := set $given $source.key true }}{{ end -}}
      {{- if or (ne $source.name $name) (hasKey $keys $source.key) }}{{ $kept = append $kept . }}{{ end -}}
    {{- end -}}
    {{- /* An override may have taken the Secret from the container. */ -}}
    {{- if or $given $item.spare -}}
      {{- range $key := keys $keys | sortAlpha -}}
        {{- if not (hasKey $given $key) -}}
          {{- $kept = append $kept (dict "name" $key "valueFrom" (dict "secretKeyRef" (dict "name" $name "key" $key))) -}}
        {{- end -}}
      {{- end -}}
    {{- end -}}
    {{- if or $kept $container.env }}{{ $_ := set $container "env" $kept }}{{ end -}}
  {{- end -}}
{{- end -}}

{{/* Takes a claim or its template, and its values. */}}
{{- define "davit.export.claim" -}}
  {{- $spec := (index . 0).spec }}{{ $own := index . 1 -}}
  {{- $_ := set $spec.resources.requests "storage" $own.size -}}
  {{- $_ := unset $spec "storageClassName" -}}
  {{- if kindIs "string" $own.storageClass }}{{ $_ := set $spec "storageClassName" $own.storageClass }}{{ end -}}
{{- end -}}

{{/* Takes the item of an Ingress or HTTPRoute, the default hosts, and the wanted ones. */}}
{{- define "davit.export.hosts" -}}
  {{- $item := index . 0 }}{{ $spec := $item.object.spec }}{{ $defaults := index . 1 -}}
  {{- $successors := dict -}}
  {{- range $position, $host := index . 2 -}}
    {{- $default := index $defaults (min $position (sub (len $defaults) 1)) -}}
    {{- $_ := set $successors $default (append (get $successors $default | default list) $host) -}}
  {{- end -}}
  {{- $entries := list -}}
  {{- range $owner := append ($spec.tls | default list) $spec -}}
    {{- $field := hasKey $owner "hostnames" | ternary "hostnames" "hosts" }}{{ $hosts := list -}}
    {{- range get $owner $field | default list -}}
      {{- $hosts = concat $hosts (has . $defaults | ternary (get $successors . | default list) (list .)) -}}
    {{- end -}}
    {{- /* With no host at all, it would be for every host. */ -}}
    {{- if and (get $owner $field) (not $hosts) -}}
      {{- if eq $field "hostnames" }}{{ $_ := set $item "spare" true }}{{ end -}}
    {{- else -}}
      {{- if $hosts }}{{ $_ := set $owner $field $hosts }}{{ end -}}
      {{- if not (hasKey $owner "rules") }}{{ $entries = append $entries $owner }}{{ end -}}
    {{- end -}}
  {{- end -}}
  {{- if eq $item.object.kind "Ingress" -}}
    {{- $rules := list -}}
    {{- range $rule := $spec.rules -}}
      {{- if not $rule.host }}{{ $rules = append $rules $rule }}{{ end -}}
      {{- range get $successors ($rule.host | default "") | default list }}{{ $rules = append $rules (set (deepCopy $rule) "host" .) }}{{ end -}}
    {{- end -}}
    {{- $_ := set $spec "rules" $rules -}}
    {{- if $spec.tls }}{{ $_ := set $spec "tls" $entries }}{{ end -}}
  {{- end -}}
{{- end -}}
