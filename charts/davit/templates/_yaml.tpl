{{/* Between text and data. */}}

{{/* (run, block). Sets the run's `keys` to a copy of the block, which is a map or YAML text. */}}
{{- define "davit.read" }}
  {{- $run := first . }}{{ $block := index . 1 }}
  {{- if kindIs "string" $block }}
    {{- $block = fromYaml $block }}
  {{- else if kindIs "map" $block }}
    {{- $block = deepCopy $block }}
  {{- else }}
    {{- if $block }}{{ template "davit.fail" (list $run "a block must be a map or YAML text") }}{{ end }}
    {{- $block = dict }}
  {{- end }}
  {{- /* This key is how `fromYaml` reports, be it here or in the caller. */}}
  {{- if hasPrefix "error " (get $block "Error" | toString) }}
    {{- template "davit.fail" (list $run (print "the block is not a valid YAML map: " $block.Error)) }}
  {{- end }}
  {{- $_ := set $run "keys" ($block | default dict) }}
{{- end }}

{{/*
Takes the run, and clears its keys of what is unset. An unset value expands to "<no value>", which Helm deletes only
from its final output. Here it is null, or empty text where prefapp-helm put it in quotes.
*/}}
{{- define "davit.settle" }}
  {{- template "davit.drop_unset" (list .keys "") }}
  {{- $json := toJson .keys }}{{ $unset := `\u003cno value\u003e` }}
  {{- if contains $unset $json }}{{ $_ := set . "keys" (replace $unset "" $json | fromJson) }}{{ end }}
{{- end }}

{{/* (map or list, its key). Searching its JSON is much faster than walking it. */}}
{{- define "davit.drop_unset" }}
  {{- $holder := first . }}{{ $json := toJson $holder }}
  {{- if or (contains `":null` $json) (contains "no value" $json) }}
    {{- $isQuoted := has (last .) (list "data" "env_literal" "labels" "annotations" "pod_labels" "pod_annotations") }}
    {{- range $key, $value := $holder }}
      {{- if eq (kindOf $value) "map" "slice" }}
        {{- template "davit.drop_unset" (list $value $key) }}
      {{- else if not (kindIs "map" $holder) }}
      {{- else if or (kindIs "invalid" $value) (and (deepEqual $value "<no value>") (not $isQuoted)) }}
        {{- $_ := unset $holder $key }}
      {{- end }}
    {{- end }}
  {{- end }}
{{- end }}

{{/*
Prints a map or a list, with no line break at either end. Helm trims what it prints and stumbles on some control
characters, and readers differ on Unicode's line breaks. If that would change a value, each entry is written as JSON.
*/}}
{{- define "davit.yaml" }}
  {{- $text := toYaml . }}
  {{- $printed := trim $text | replace "\u2028" "" | replace "\u2029" "" }}
  {{- $isMap := kindIs "map" . }}
  {{- $read := list }}
  {{- if $isMap }}{{ $read = fromYaml $printed }}{{ else }}{{ $read = fromYamlArray $printed }}{{ end }}
  {{- if eq (toJson $read) (toJson .) }}
    {{- $text }}
  {{- else }}
    {{- $lines := list }}
    {{- range $key, $value := . }}
      {{- $lines = append $lines (printf "%s %s" (ternary (print (include "davit.json" $key) ":") "-" $isMap) (include "davit.json" $value)) }}
    {{- end }}
    {{- join "\n" $lines }}
  {{- end }}
{{- end }}

{{/* JSON that is YAML too, which allows fewer bare characters. */}}
{{- define "davit.json" }}
  {{- $json := toJson . }}
  {{- range regexFindAll `[\x{7f}-\x{9f}\x{feff}\x{fffe}\x{ffff}]` $json -1 | uniq }}
    {{- $json = replace . (printf "%+q" . | trimAll `"`) $json }}
  {{- end }}
  {{- $json }}
{{- end }}
