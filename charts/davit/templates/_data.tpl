{{/* The keys of ConfigMaps, Secrets, claims and accounts. Unless it says otherwise, each takes the run. */}}

{{/* (run, type). A null that nothing has filled is a value that someone forgot. So is an unset value in a Secret. */}}
{{- define "davit.need_values" }}
  {{- $run := first . }}{{ $isSecret := eq (last .) "v1/Secret" }}
  {{- range $key, $value := ternary $run.keys.data dict (kindIs "map" $run.keys.data) }}
    {{- if or (kindIs "invalid" $value) (and $isSecret (deepEqual $value "<no value>")) }}
      {{- template "davit.fail" (list $run (printf "`%s` in `data` has no value; write \"\" for empty text" $key)) }}
    {{- end }}
  {{- end }}
{{- end }}

{{- define "davit.translate.configmap" }}{{ template "davit.text_map" (list . .keys "data") }}{{ end }}

{{- define "davit.translate.secret" }}
  {{- template "davit.translate.configmap" . }}
  {{- range $key, $value := .keys.data }}{{ $_ := set $.keys.data $key (b64enc $value) }}{{ end }}
  {{- template "davit.default" (list .keys "type" "Opaque") }}
{{- end }}

{{- define "davit.translate.secret_tls" }}
  {{- template "davit.translate.configmap" . }}
  {{- range $key, $value := .keys.data }}
    {{- if contains "-----BEGIN" $value }}
      {{- $advice := "pipe it through `b64enc`, or use the render `secret` with `type: kubernetes.io/tls`" }}
      {{- template "davit.fail" (list $ (printf "`%s` must be base64, but is PEM text; %s" $key $advice)) }}
    {{- end }}
  {{- end }}
  {{- $_ := set .keys "type" "kubernetes.io/tls" }}
{{- end }}

{{/* A flat selector is meant for a workload that shares the block. */}}
{{- define "davit.translate.pvc" }}
  {{- template "davit.expect" (list . .keys "selector" "map") }}
  {{- if omit (.keys.selector | default dict) "matchLabels" "matchExpressions" }}
    {{- $_ := unset .keys "selector" }}
    {{- $_ = set .unused "selector" true }}
  {{- end }}
{{- end }}

{{- define "davit.complete.pvc" }}
  {{- $spec := .body.spec | default dict }}
  {{- template "davit.need" (list . $spec.accessModes "`accessModes`") }}
  {{- template "davit.need" (list . $spec.resources "`resources`") }}
{{- end }}

{{- define "davit.translate.sa" }}
  {{- template "davit.name_list" (list . .keys "secrets") }}
  {{- template "davit.name_list" (list . .keys "imagePullSecrets") }}
  {{- template "davit.default" (list .keys "automountServiceAccountToken" true) }}
{{- end }}
