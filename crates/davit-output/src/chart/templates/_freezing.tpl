{{/* Gives what has changed its new name, and has those who refer to it follow. Takes the items, and the salt. */}}
{{- define "davit.export.freeze" -}}
  {{- $items := index . 0 }}{{ $salt := index . 1 }}{{ $renamed := dict }}{{ $changed := dict -}}
  {{- range $item := $items -}}
    {{- if $item.hash -}}
      {{- $hash := include "davit.export.hash" (list $item.object $salt) }}{{ $name := $item.object.metadata.name -}}
      {{- if eq $hash $item.hash -}}
      {{- else if $item.stem -}}
        {{- $_ := set $renamed $name (printf "%s-%s" $item.stem $hash) -}}
      {{- else if eq $item.object.kind "MutableMap" -}}
        {{- $_ := set $renamed (printf "configmap/%s=%s" $name $item.hash) (printf "configmap/%s=%s" $name $hash) -}}
      {{- else -}}
        {{- $_ := set $changed $item.id $hash -}}
      {{- end -}}
    {{- end -}}
  {{- end -}}
  {{- range $item := $items -}}
    {{- $hashes := list -}}
    {{- range $item.reads }}{{ with get $changed . }}{{ $hashes = append $hashes . }}{{ end }}{{ end -}}
    {{- if $hashes -}}
      {{- $template := dig "spec" "template" $item.object (dig "spec" "jobTemplate" $item.object $item.object) -}}
      {{- $annotations := dict "davit.dev/values-hash" (join "," $hashes | sha256sum | trunc 10) -}}
      {{- include "davit.export.merge" (list $template (dict "metadata" (dict "annotations" $annotations))) -}}
    {{- end -}}
    {{- /* A Job cannot be changed, so a changed one has to be a new one. */ -}}
    {{- if $item.spec -}}
      {{- include "davit.export.rename" (list $item $renamed) -}}
      {{- $spec := toJson $item.object.spec -}}
      {{- if ne $spec $item.spec -}}
        {{- $_ := set $renamed $item.object.metadata.name (printf "%s-%s" $item.stem (sha256sum $spec | trunc 8)) -}}
      {{- end -}}
    {{- end -}}
  {{- end -}}
  {{- range $items }}{{ include "davit.export.rename" (list . $renamed) }}{{ end -}}
{{- end -}}

{{/* Each old name ends in a hash, so wherever it stands it means that object. Takes an item, and the new names. */}}
{{- define "davit.export.rename" -}}
  {{- $item := index . 0 -}}
  {{- with index . 1 -}}
    {{- $json := toJson $item.object -}}
    {{- range $old, $new := . -}}
      {{- if contains $old $json -}}
        {{- $json = regexReplaceAll (printf "([^-.a-z0-9])%s" (regexQuoteMeta $old)) $json (printf "${1}%s" $new) -}}
      {{- end -}}
    {{- end -}}
    {{- $_ := set $item "object" (fromJson $json) -}}
  {{- end -}}
{{- end -}}

{{/* The same hash as davit's, so that the same content has the same name. Takes an object, and the salt. */}}
{{- define "davit.export.hash" -}}
  {{- $object := index . 0 }}{{ $salt := index . 1 }}{{ $texts := list ($object.type | default "") -}}
  {{- if and $salt (eq $object.kind "Secret") }}{{ $texts = prepend $texts $salt }}{{ end -}}
  {{- $fields := dict "data" ($object.spec | default $object.data) "binaryData" $object.binaryData "stringData" $object.stringData -}}
  {{- range $field := list "data" "binaryData" "stringData" -}}
    {{- range $key, $value := get $fields $field | default dict }}{{ $texts = concat $texts (list $field $key $value) }}{{ end -}}
  {{- end -}}
  {{- include "davit.export.counted" $texts | sha256sum | trunc 10 -}}
{{- end -}}

{{- define "davit.export.counted" -}}
  {{- range . }}{{ len (toString .) }}:{{ . }}{{ end -}}
{{- end -}}
