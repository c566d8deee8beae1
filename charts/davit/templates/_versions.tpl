{{/* A block's `version` asks for the API versions of an older cluster. */}}

{{- define "ph.k8s.version" }}{{ .Capabilities.KubeVersion.Version }}{{ end }}
{{- define "ph.cronjob.version" }}{{ template "davit.version_line" (list "cronjob" .) }}{{ end }}
{{- define "ph.ingress.version" }}{{ template "davit.version_line" (list "ingress" .) }}{{ end }}

{{/* (render, block) */}}
{{- define "davit.version_line" }}
  {{- $run := dict "what" (printf "ph.%s.version" (first .)) }}
  {{- template "davit.start_settled" (list $run (index . 1)) }}
  {{- print "apiVersion: " (include "davit.api_version" (list $run (get (include "davit.renders" . | fromJson) (first .)))) }}
{{- end }}

{{/* (run, row of the render) */}}
{{- define "davit.api_version" }}
  {{- $row := last . }}{{ $version := dir $row.type }}
  {{- if $row.since }}
    {{- if include "davit.is_before" (list (first .) $row.since) }}{{ $version = $row.earlier }}{{ end }}
  {{- end }}
  {{- $version }}
{{- end }}

{{/* (run, minor version). Prints something if the block asks for an older one. `v1.30.4-eks-a737599` is 30. */}}
{{- define "davit.is_before" }}
  {{- $run := first . }}{{ $limit := int (last .) }}
  {{- with $run.keys.version }}
    {{- /* Helm reads an unquoted 1.30 as 1.3, and cannot work with a Kubernetes as old as that. */}}
    {{- $text := ternary (printf "%.2f" .) (toString .) (kindIs "float64" .) }}
    {{- $start := regexFind `^v?1\.[0-9]+` $text }}
    {{- if not $start }}
      {{- template "davit.fail" (list $run "`version` must be one of Kubernetes, such as `v1.34.0`") }}
    {{- else if lt (splitList "." $start | last | atoi) $limit }}
      {{- true }}
    {{- end }}
  {{- end }}
{{- end }}
