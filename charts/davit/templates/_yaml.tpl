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

{{/* Takes the null entries out of a value, at any depth. Searching its JSON is much faster than walking it. */}}
{{- define "davit.drop_nulls" }}
  {{- if contains `":null` (toJson .) }}
    {{- range $key, $value := . }}
      {{- if eq (kindOf $value) "map" "slice" }}
        {{- template "davit.drop_nulls" $value }}
      {{- else if and (kindIs "invalid" $value) (kindIs "map" $) }}
        {{- $_ := unset $ $key }}
      {{- end }}
    {{- end }}
  {{- end }}
{{- end }}

{{/*
Prints a map or a list, with no line break at either end. Helm trims what it prints, deletes the words "<no value>" and
stumbles on some control characters. If any of that would change a value, each entry is written as JSON instead.
*/}}
{{- define "davit.yaml" }}
  {{- $text := toYaml . }}
  {{- $printed := trim $text | replace "<no value>" "" }}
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
