{{- $model := .Files.Get "objects.yaml" | fromYaml -}}
{{- $secrets := .Files.Get "secrets.yaml" | fromYaml -}}
{{- range $file := list $model $secrets -}}
  {{- if hasKey $file "Error" }}{{ fail "objects.yaml or secrets.yaml is no longer valid YAML" }}{{ end -}}
{{- end -}}

{{- /* A frozen object and its plain copy have one id. */ -}}
{{- $index := dict -}}
{{- range $item := $model.items -}}
  {{- with $item.file -}}
    {{- $_ := set $item "object" ($.Files.Get . | required (printf "the chart lacks %s, the key of a volume" .) | fromYaml) -}}
  {{- end -}}
  {{- if and $item.stem (eq $item.object.kind "Job") }}{{ $_ := set $item "spec" (toJson $item.object.spec) }}{{ end -}}
  {{- $_ := set $index $item.id (append (get $index $item.id | default list) $item) -}}
{{- end -}}

{{- include "davit.export.values" (list $model $index $secrets .Values) -}}
{{- range $id, $fields := .Values.overrides -}}
  {{- range get $index $id | required (printf "overrides: the chart has no object %q; it has %s" $id (keys $index | sortAlpha | join ", ")) -}}
    {{- include "davit.export.merge" (list .object (deepCopy $fields)) -}}
  {{- end -}}
{{- end -}}
{{- include "davit.export.freeze" (list $model.items (.Values.salt | default $secrets.salt)) -}}

{{- range $model.items -}}
  {{- /* Helm 3 cannot roll back to an object that it has left in the cluster. */ -}}
  {{- if and .stem .hash (hasPrefix "v3." $.Capabilities.HelmVersion.Version) -}}
    {{- $_ := unset (.object.metadata.annotations | default dict) "helm.sh/resource-policy" -}}
  {{- end -}}
  {{- $isReleaseNamespace := and (eq .object.kind "Namespace") (eq .object.metadata.name $.Release.Namespace) -}}
  {{- if not (or $isReleaseNamespace (and .spare (not .object.data))) }}
---
    {{- /* Helm trims each document and cuts out "<no value>". JSON on one line comes through that. */ -}}
    {{- $yaml := toYaml .object | trim | replace "<no value>" "" -}}
    {{- if and (eq (fromYaml $yaml | toJson) (toJson .object)) (eq (print $yaml "\n" | fromYaml | toJson) (toJson .object)) }}
{{ $yaml }}
    {{- else }}
      {{- $json := toJson .object -}}
      {{- range concat (untilStep 127 160 1) (list 65279 65534 65535) -}}
        {{- $json = replace (printf "%c" .) (printf "\\u%04x" .) $json -}}
      {{- end }}
{{ $json }}
    {{- end -}}
  {{- end -}}
{{- end }}
