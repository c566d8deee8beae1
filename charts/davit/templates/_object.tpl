{{/*
A block to an object: first the render's own vocabulary, then each real Kubernetes field to its place.

A template can return only text, so the `davit.` helpers change maps in place. Most take a "run", which holds:
  what      how messages begin
  strict    whether a missing key is an error; most fragments are only a part of something
  keys      a copy of the block, less the keys that have been used
  body      the object so far
  template  the part of `body` that has a pod's `metadata` and `spec`
  unused    the set of keys that were left out
  types     the rows of _schema.tpl that have been read
*/}}

{{/* (render, block). The line breaks around it let a caller trim on either side of `---`. */}}
{{- define "davit.object" }}
  {{- $run := dict "what" (printf "ph.%s.render" (first .)) "strict" true }}
  {{- template "davit.start" (list $run (index . 1)) }}
  {{- template "davit.build" (list $run (first .)) }}
  {{- template "davit.need" (list $run $run.body.metadata.name "`name`") }}
  {{- with keys $run.keys $run.unused | sortAlpha }}
    {{- printf "\n# Not used by this %s: %s" $run.body.kind (join ", " . | replace "\n" " ") }}
  {{- end }}
  {{- printf "\n%s\n" (include "davit.yaml" $run.body) }}
{{- end }}

{{/* (run, block) */}}
{{- define "davit.start" }}
  {{- $run := first . }}
  {{- template "davit.read" . }}
  {{- $_ := set $run "unused" dict }}
  {{- $_ = set $run "types" dict }}
  {{- with $run.keys.name }}{{ $_ = set $run "what" (printf "%s of %s" $run.what (toJson .)) }}{{ end }}
{{- end }}

{{/* (run, block), for helpers that do not go on to `davit.build`. */}}
{{- define "davit.start_settled" }}{{ template "davit.start" . }}{{ template "davit.settle" (first .) }}{{ end }}

{{/* (run, render) */}}
{{- define "davit.build" }}
  {{- $run := first . }}
  {{- $row := get (include "davit.renders" . | fromJson) (last .) }}
  {{- if $row.needs_values }}{{ template "davit.need_values" (list $run $row.type) }}{{ end }}
  {{- template "davit.settle" $run }}
  {{- $keys := $run.keys }}
  {{- template "davit.text" (list $run $keys "name") }}
  {{- template "davit.text_map" (list $run $keys "labels") }}
  {{- template "davit.text_map" (list $run $keys "annotations") }}
  {{- $body := dict "apiVersion" (include "davit.api_version" (list $run $row)) "kind" (base $row.type) "metadata" dict }}
  {{- $_ := set $run "body" $body }}
  {{- with $row.translate }}{{ include (print "davit.translate." .) $run }}{{ end }}
  {{- $_ = unset (unset $keys "version") "SKIP" }}
  {{- template "davit.place" (list $run $body $row.type) }}
  {{- with $row.complete }}{{ include (print "davit.complete." .) $run }}{{ end }}
  {{- template "davit.fit" (list $run $body $row.type "") }}
  {{- if eq $body.apiVersion "networking.k8s.io/v1beta1" }}{{ template "davit.beta_ingress" $body.spec }}{{ end }}
{{- end }}

{{/*
(run, target, type). Moves the keys that are fields of the type into the target, and offers the rest to the maps within
it, so that the outer place wins. A key that names such a map is merged over what the other keys gave.
*/}}
{{- define "davit.place" }}
  {{- $run := first . }}{{ $target := index . 1 }}{{ $type := last . }}
  {{- template "davit.load_type" (list $run $type) }}
  {{- $fields := omit (get $run.types $type).fields "apiVersion" "kind" "status" }}
  {{- $holders := list "spec" "jobTemplate" "template" "metadata" }}
  {{- $layer := dict }}
  {{- range $key, $value := $run.keys }}
    {{- if hasKey $fields $key }}
      {{- if has $key $holders }}
        {{- template "davit.expect" (list $run $run.keys $key "map") }}
        {{- with get $run.keys $key }}{{ $_ := set $layer $key . }}{{ end }}
      {{- else }}
        {{- $_ := set $target $key $value }}
      {{- end }}
      {{- $_ := unset $run.keys $key }}
    {{- end }}
  {{- end }}
  {{- /* Only the object's own metadata takes keys, not that of a template. */}}
  {{- range $key := ternary $holders (initial $holders) (hasKey $target "kind") }}
    {{- if hasKey $fields $key }}
      {{- $inner := ternary (get $target $key) dict (hasKey $target $key) }}
      {{- template "davit.place" (list $run $inner (get $fields $key)) }}
      {{- with $inner }}{{ $_ := set $target $key . }}{{ end }}
    {{- end }}
  {{- end }}
  {{- with $layer }}{{ template "davit.merge" (list $run $target . $type) }}{{ end }}
{{- end }}
