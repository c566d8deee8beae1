{{/* Fits values to Kubernetes' types, which _schema.tpl has. */}}

{{/* (run, type) */}}
{{- define "davit.load_type" }}
  {{- $types := (first .).types }}
  {{- if not (hasKey $types (last .)) }}
    {{- $_ := set $types (last .) (include (print "davit.type." (last .)) . | fromJson) }}
  {{- end }}
{{- end }}

{{/*
(run, map, type, path). prefapp-helm wrote scalars without quotes, so charts rely on "80" being a number where one is
due. A field that the type lacks stays, since the cluster may be newer than the schema.
*/}}
{{- define "davit.fit" }}
  {{- $run := first . }}{{ $map := index . 1 }}{{ $path := last . }}
  {{- template "davit.load_type" (list $run (index . 2)) }}
  {{- $type := get $run.types (index . 2) }}
  {{- range $key, $value := $map }}
    {{- $of := get $type.fields $key }}
    {{- if eq $of "text" }}
      {{- if not (kindIs "string" $value) }}{{ template "davit.text" (list $run $map $key) }}{{ end }}
    {{- else if eq $of "int" "int-or-text" "bool" }}
      {{- if kindIs "string" $value }}{{ template "davit.unquote" (list $run $map $key $of) }}{{ end }}
    {{- else if eq $of "{}text" }}
      {{- /* At the top it is `data`, which `configmap_literal` leaves alone. */}}
      {{- if $path }}{{ template "davit.text_map" (list $run $map $key) }}{{ end }}
    {{- else if hasPrefix "[" $of }}
      {{- template "davit.items" (list $run $map $key) }}
      {{- range $position, $item := index $map $key }}
        {{- template "davit.fit" (list $run $item (splitList "]" $of | last) (printf "%s%s[%d]." $path $key $position)) }}
      {{- end }}
    {{- else if $of }}
      {{- if kindIs "map" $value }}
        {{- template "davit.fit" (list $run $value $of (print $path $key ".")) }}
      {{- else }}
        {{- template "davit.expect" (list $run $map $key "map") }}
      {{- end }}
    {{- end }}
  {{- end }}
  {{- range $type.required }}
    {{- if not (hasKey $map .) }}{{ template "davit.need" (list $run false (printf "`%s%s`" $path .)) }}{{ end }}
  {{- end }}
{{- end }}

{{/* (run, map, key, type). Turns text into the number or boolean that it spells. Empty text is an unset value. */}}
{{- define "davit.unquote" }}
  {{- $map := index . 1 }}{{ $key := index . 2 }}{{ $type := last . }}
  {{- $text := index $map $key }}
  {{- if not (kindIs "string" $text) }}
  {{- else if not $text }}
    {{- $_ := unset $map $key }}
  {{- else if eq $type "bool" }}
    {{- if not (eq $text "true" "false") }}
      {{- template "davit.fail" (list (first .) (printf "`%s` must be true or false" $key)) }}
    {{- end }}
    {{- $_ := set $map $key (eq $text "true") }}
  {{- else if regexMatch "^[-+]?[0-9]+$" $text }}
    {{- $_ := set $map $key (atoi $text) }}
  {{- else if eq $type "int" }}
    {{- template "davit.fail" (list (first .) (printf "`%s` must be a whole number" $key)) }}
  {{- end }}
{{- end }}

{{/* (run, map, known, label). Leaves out the keys that `known`, a type or a list of keys, does not have. */}}
{{- define "davit.only" }}
  {{- $run := first . }}{{ $map := index . 1 }}{{ $known := index . 2 }}{{ $label := last . }}
  {{- if kindIs "string" $known }}
    {{- template "davit.load_type" (list $run $known) }}
    {{- $known = keys (get $run.types $known).fields }}
  {{- end }}
  {{- range keys $map }}
    {{- if not (has . $known) }}
      {{- $_ := unset $map . }}
      {{- $_ = set $run.unused (print $label "." .) true }}
    {{- end }}
  {{- end }}
{{- end }}
