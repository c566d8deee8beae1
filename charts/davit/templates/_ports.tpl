{{/* The ports of containers and of Services. */}}

{{/* (run, container) */}}
{{- define "davit.container_ports" }}
  {{- $run := first . }}{{ $container := last . }}{{ $ports := list }}
  {{- template "davit.list_or_dict" (list $run $container "ports" "davit.key_is_container_port" "containerPort") }}
  {{- range $written := $container.ports }}
    {{- template "davit.rename" (list $run $written "pod" "containerPort") }}
    {{- $count := include "davit.range" (list $run $written "range") | atoi }}
    {{- /* One list of ports may serve a container and its Service. */}}
    {{- $port := omit $written "range" "service" "nodePort" "range_service" }}
    {{- template "davit.only" (list $run $port "core.v1.ContainerPort" "ports") }}
    {{- range $step := until $count }}
      {{- $next := omit $port "name" }}
      {{- template "davit.count_up" (list $run $next (list "containerPort" "hostPort") $step) }}
      {{- $ports = append $ports $next }}
    {{- else }}
      {{- $ports = append $ports $port }}
    {{- end }}
  {{- end }}
  {{- with $ports }}{{ $_ := set $container "ports" . }}{{ end }}
{{- end }}

{{/* Takes the run. */}}
{{- define "davit.service_ports" }}
  {{- $run := . }}{{ $ports := list }}
  {{- template "davit.list_or_dict" (list $run .keys "ports" "davit.key_is_service_port" "port") }}
  {{- range $written := .keys.ports }}
    {{- template "davit.rename" (list $run $written "service" "port") }}
    {{- template "davit.rename" (list $run $written "pod" "targetPort") }}
    {{- $both := include "davit.range" (list $run $written "range") | atoi }}
    {{- $outer := include "davit.range" (list $run $written "range_service") | atoi }}
    {{- $port := omit $written "range" "range_service" }}
    {{- template "davit.only" (list $run $port "core.v1.ServicePort" "ports") }}
    {{- $prefix := coalesce $port.name $port.protocol "tcp" | toString | lower }}
    {{- range $step := until (or $outer $both) }}
      {{- $next := omit $port "nodePort" }}
      {{- template "davit.count_up" (list $run $next (ternary (list "port") (list "port" "targetPort") (gt $outer 0)) $step) }}
      {{- $ports = append $ports (set $next "name" (printf "%s-%d" $prefix (int $next.port))) }}
    {{- else }}
      {{- $ports = append $ports $port }}
    {{- end }}
  {{- end }}
  {{- with $ports }}{{ $_ := set $run.keys "ports" . }}{{ end }}
{{- end }}

{{/* (key, entry, the two spellings of its number). The key of `ports_dict` is a port's number or its name. */}}
{{- define "davit.key_is_port" }}
  {{- $key := first . }}{{ $entry := index . 1 }}
  {{- if not (regexMatch "^[0-9]+$" $key) }}
    {{- template "davit.key_is_name" (list $key $entry) }}
  {{- else if not (hasKey $entry (index . 2)) }}
    {{- template "davit.default" (list $entry (last .) (atoi $key)) }}
  {{- end }}
{{- end }}

{{- define "davit.key_is_container_port" }}{{ template "davit.key_is_port" (concat . (list "pod" "containerPort")) }}{{ end }}

{{/* Each of several ports of a Service needs a name. */}}
{{- define "davit.key_is_service_port" }}
  {{- template "davit.key_is_port" (concat . (list "service" "port")) }}
  {{- template "davit.default" (list (last .) "name" (printf "%s-%s" ((last .).protocol | default "tcp" | toString | lower) (first .))) }}
{{- end }}

{{/* (run, port, key). Prints how many ports it stands for, if it has the key. */}}
{{- define "davit.range" }}
  {{- if hasKey (index . 1) (last .) }}
    {{- $count := get (index . 1) (last .) | toString }}
    {{- if and (regexMatch "^[1-9][0-9]{0,3}$" $count) (le (atoi $count) 2000) }}
      {{- $count }}
    {{- else }}
      {{- template "davit.fail" (list (first .) (printf "`%s` must be a whole number from 1 to the limit of 2000" (last .))) }}
    {{- end }}
  {{- end }}
{{- end }}

{{/* (run, port, fields, step). A field that holds a name stays. */}}
{{- define "davit.count_up" }}
  {{- $port := index . 1 }}
  {{- range $field := index . 2 }}
    {{- template "davit.unquote" (list (first $) $port $field "int-or-text") }}
    {{- if not (kindIs "string" (get $port $field)) }}{{ $_ := set $port $field (add (get $port $field) (last $)) }}{{ end }}
  {{- end }}
{{- end }}

{{/* (run, the map that has `ports`) */}}
{{- define "davit.default_protocols" }}
  {{- template "davit.items" (append . "ports") }}
  {{- range (last .).ports }}{{ template "davit.default" (list . "protocol" "TCP") }}{{ end }}
{{- end }}
