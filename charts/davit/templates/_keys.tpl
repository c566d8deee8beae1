{{/* Brings a key of a map into the form that a render needs. Unless it says otherwise, each takes (run, map, key). */}}

{{/* (run, message) */}}
{{- define "davit.fail" }}{{ fail (printf "%s: %s" (first .).what (last .)) }}{{ end }}

{{/* (run, value, its description) */}}
{{- define "davit.need" }}
  {{- if and (first .).strict (not (index . 1)) }}{{ template "davit.fail" (list (first .) (print "needs " (last .))) }}{{ end }}
{{- end }}

{{/* (run, map, key, "map" or "slice"). Values files often have `{}` for an empty list, so anything empty is just unset. */}}
{{- define "davit.expect" }}
  {{- $map := index . 1 }}{{ $key := index . 2 }}
  {{- if not (kindIs (last .) (index $map $key)) }}
    {{- if index $map $key }}
      {{- template "davit.fail" (list (first .) (printf "`%s` must be a %s" $key (last . | replace "slice" "list"))) }}
    {{- end }}
    {{- $_ := unset $map $key }}
  {{- end }}
{{- end }}

{{/* Makes sure that there is a map. */}}
{{- define "davit.branch" }}
  {{- template "davit.expect" (append . "map") }}
  {{- template "davit.default" (list (index . 1) (last .) dict) }}
{{- end }}

{{/* (run, value, key). Prints a scalar. Helm reads each number as a float, which only `toJson` prints with its digits. */}}
{{- define "davit.scalar" }}
  {{- $value := index . 1 }}
  {{- if kindIs "string" $value }}
    {{- $value }}
  {{- else if eq (kindOf $value) "map" "slice" "invalid" }}
    {{- template "davit.fail" (list (first .) (printf "`%s` takes text, not a map, a list or null" (last .))) }}
  {{- else }}
    {{- if kindIs "float64" $value }}
      {{- if or (ge $value 9007199254740992.0) (le $value -9007199254740992.0) }}
        {{- template "davit.fail" (list (first .) (printf "Helm rounds a number as large as `%s`; put it in quotes" (last .))) }}
      {{- end }}
    {{- end }}
    {{- toJson $value }}
  {{- end }}
{{- end }}

{{- define "davit.text" }}
  {{- $map := index . 1 }}{{ $key := last . }}
  {{- if not (kindIs "string" (get $map $key)) }}
    {{- $_ := set $map $key (include "davit.scalar" (list (first .) (get $map $key) $key)) }}
  {{- end }}
{{- end }}

{{- define "davit.text_map" }}
  {{- $run := first . }}
  {{- if hasKey (index . 1) (last .) }}
    {{- template "davit.expect" (append . "map") }}
    {{- $map := index (index . 1) (last .) }}
    {{- range $key, $value := $map }}
      {{- if not (kindIs "string" $value) }}{{ template "davit.text" (list $run $map $key) }}{{ end }}
    {{- end }}
  {{- end }}
{{- end }}

{{- define "davit.text_list" }}
  {{- $run := first . }}{{ $map := index . 1 }}{{ $key := last . }}
  {{- template "davit.expect" (append . "slice") }}
  {{- with index $map $key }}
    {{- $texts := list }}
    {{- range . }}{{ $texts = append $texts (include "davit.scalar" (list $run . $key)) }}{{ end }}
    {{- $_ := set $map $key $texts }}
  {{- end }}
{{- end }}

{{/* Plain names become `{name: …}`. */}}
{{- define "davit.name_list" }}
  {{- $run := first . }}{{ $map := index . 1 }}{{ $key := last . }}
  {{- template "davit.expect" (append . "slice") }}
  {{- with index $map $key }}
    {{- $items := list }}
    {{- range . }}
      {{- if kindIs "map" . }}
        {{- $items = append $items . }}
      {{- else if not (kindIs "invalid" .) }}
        {{- $items = append $items (dict "name" (include "davit.scalar" (list $run . $key))) }}
      {{- end }}
    {{- end }}
    {{- $_ := set $map $key $items }}
  {{- end }}
{{- end }}

{{/* A list of maps. Its nulls are left out. */}}
{{- define "davit.items" }}
  {{- $run := first . }}{{ $map := index . 1 }}{{ $key := last . }}
  {{- if hasKey $map $key }}
    {{- template "davit.expect" (append . "slice") }}
    {{- range index $map $key }}
      {{- if not (kindIs "map" .) }}
        {{- if not (kindIs "invalid" .) }}
          {{- template "davit.fail" (list $run (printf "each item of `%s` must be a map" $key)) }}
        {{- end }}
        {{- $_ := set $map $key (without (get $map $key) .) }}
      {{- end }}
    {{- end }}
  {{- end }}
{{- end }}

{{/* (run, map, key, Kubernetes' name for it) */}}
{{- define "davit.rename" }}
  {{- $map := index . 1 }}{{ $from := index . 2 }}{{ $to := last . }}
  {{- if hasKey $map $from }}
    {{- if hasKey $map $to }}
      {{- if ne (toJson (get $map $from)) (toJson (get $map $to)) }}
        {{- template "davit.fail" (list (first .) (printf "`%s` and `%s` are one thing, but differ" $from $to)) }}
      {{- end }}
    {{- end }}
    {{- $_ := unset (set $map $to (get $map $from)) $from }}
  {{- end }}
{{- end }}

{{/* (map, key, value). Unlike Sprig's `default`, it keeps `false` and 0. */}}
{{- define "davit.default" }}
  {{- if deepEqual (get (first .) (index . 1)) "" }}{{ $_ := set (first .) (index . 1) (last .) }}{{ end }}
{{- end }}

{{/*
(run, map, key, helper, field). Puts the entries of `KEY_dict`, sorted by their keys, in the place of the list `KEY`.
The helper gets (key, entry) and gives the entry what its key stands for. `field`, if any, takes an entry that is no map.
*/}}
{{- define "davit.list_or_dict" }}
  {{- $run := first . }}{{ $map := index . 1 }}{{ $key := index . 2 }}{{ $helper := index . 3 }}{{ $field := last . }}
  {{- $dict := print $key "_dict" }}
  {{- if hasKey $map $dict }}{{ template "davit.expect" (list $run $map $dict "map") }}{{ end }}
  {{- if hasKey $map $dict }}
    {{- $items := list }}
    {{- range $name, $entry := get $map $dict }}
      {{- if and $field (not (kindIs "map" $entry)) }}{{ $entry = dict $field $entry }}{{ end }}
      {{- if kindIs "map" $entry }}{{ include $helper (list $name $entry) }}{{ end }}
      {{- $items = append $items $entry }}
    {{- end }}
    {{- $_ := unset (set $map $key $items) $dict }}
  {{- end }}
  {{- template "davit.items" (list $run $map $key) }}
{{- end }}

{{- define "davit.key_is_name" }}{{ template "davit.default" (list (last .) "name" (first .)) }}{{ end }}
