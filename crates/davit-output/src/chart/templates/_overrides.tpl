{{/* Lays the second map over the first, in place. Null deletes, and `KEY.final` replaces. */}}
{{- define "davit.export.merge" -}}
  {{- $base := index . 0 -}}
  {{- range $written, $value := index . 1 -}}
    {{- $key := trimSuffix ".final" $written }}{{ $old := get $base $key -}}
    {{- if kindIs "invalid" $value -}}
      {{- $_ := unset $base $key -}}
    {{- else if ne $key $written -}}
      {{- $_ := set $base $key $value -}}
    {{- else if kindIs "map" $value -}}
      {{- if not (kindIs "map" $old) }}{{ $_ := set $base $key dict }}{{ end -}}
      {{- include "davit.export.merge" (list (get $base $key) $value) -}}
    {{- else if and $value (kindIs "slice" $value) (kindIs "slice" $old) -}}
      {{- $merged := $old -}}
      {{- range $new := $value -}}
        {{- $identity := include "davit.export.identity" $new }}{{ $found := dict -}}
        {{- if not $identity }}{{ $merged = $value }}{{ break }}{{ end -}}
        {{- range $old }}{{ if eq (include "davit.export.identity" .) $identity }}{{ $found = . }}{{ end }}{{ end -}}
        {{- if not $found }}{{ $merged = append $merged $found }}{{ end -}}
        {{- include "davit.export.merge" (list $found $new) -}}
      {{- end -}}
      {{- $_ := set $base $key $merged -}}
    {{- else -}}
      {{- $_ := set $base $key $value -}}
    {{- end -}}
  {{- end -}}
{{- end -}}

{{/* What tells an item from the others of its list; nothing if that list is replaced whole. */}}
{{- define "davit.export.identity" -}}
  {{- if kindIs "map" . -}}
    {{- if or .containerPort .port }}{{ .containerPort | default .port | int }}/{{ .protocol | default "TCP" }}
    {{- else }}{{ .mountPath | default .name | default (dig "metadata" "name" "" .) }}{{ end -}}
  {{- end -}}
{{- end -}}
