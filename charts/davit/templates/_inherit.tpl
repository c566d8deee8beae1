{{/* Blocks that build on each other. The line breaks around a result let it stand inside another block. */}}

{{/* (block name, context). The block over its parents. */}}
{{- define "ph.override" }}
  {{- $name := first . }}{{ $context := index . 1 }}
  {{- if not (kindIs "string" $name) }}{{ fail "ph.override takes the block's name first: (list NAME .)" }}{{ end }}
  {{- if not (contains "." $name) }}
    {{- fail (printf "ph.override: the block %q has no parent, since its name has no dot" $name) }}
  {{- end }}
  {{- $chain := list $name }}
  {{- range $step, $_ := splitList "." $name | rest }}
    {{- if or (eq $step 0) (contains "@" (first $chain)) }}
      {{- $chain = prepend $chain (include "ph.override.get_super" (first $chain)) }}
    {{- end }}
  {{- end }}
  {{- $run := dict "finals" true }}
  {{- range $chain }}{{ template "davit.lay" (list $run (printf "ph.override of %q" .) (include . $context)) }}{{ end }}
  {{- template "davit.merged" $run }}
{{- end }}

{{- define "ph.override.get_super" }}{{ splitList "." . | initial | join "." }}{{ end }}

{{/* (context, block names…). The first wins. */}}
{{- define "ph.overload" }}
  {{- $context := first . }}{{ $run := dict }}{{ $blocks := list }}
  {{- /* They are expanded as listed, since one may stash something for the next. */}}
  {{- range rest . }}{{ $blocks = prepend $blocks (list $run (printf "ph.overload of %q" .) (include . $context)) }}{{ end }}
  {{- range $blocks }}{{ template "davit.lay" . }}{{ end }}
  {{- template "davit.merged" $run }}
{{- end }}

{{/* (maps…). The first wins. */}}
{{- define "ph.merger" }}
  {{- $run := dict }}
  {{- range reverse . }}{{ template "davit.lay" (list $run "ph.merger" .) }}{{ end }}
  {{- template "davit.merged" $run }}
{{- end }}

{{/* (run, how messages begin, block). Lays the block over the run's `result`. The first keeps its nulls. */}}
{{- define "davit.lay" }}
  {{- $run := set (first .) "what" (index . 1) }}
  {{- template "davit.read" (list $run (index . 2)) }}
  {{- if hasKey $run "result" }}
    {{- template "davit.merge" (list $run $run.result $run.keys "") }}
  {{- else }}
    {{- if $run.finals }}{{ template "ph.augmenters.final" $run.keys }}{{ end }}
    {{- $_ := set $run "result" $run.keys }}
  {{- end }}
{{- end }}

{{- define "davit.merged" }}{{ printf "\n%s\n" (include "davit.yaml" (.result | default dict)) }}{{ end }}

{{/* Resolves the `.final` keys of a map in place, at any depth but not inside lists. */}}
{{- define "ph.augmenters.final" }}
  {{- if kindIs "map" . }}
    {{- if contains `.final":` (toJson .) }}
      {{- range $key, $value := . }}
        {{- if hasSuffix ".final" $key }}
          {{- template "davit.set_final" (list (unset $ $key) $key $value) }}
        {{- else }}
          {{- template "ph.augmenters.final" $value }}
        {{- end }}
      {{- end }}
    {{- end }}
  {{- end }}
{{- end }}

{{/* (map, key with its `.final`, value). Null deletes. */}}
{{- define "davit.set_final" }}
  {{- $key := trimSuffix ".final" (index . 1) }}{{ $value := index . 2 }}
  {{- if or (kindIs "invalid" $value) (deepEqual $value "<no value>") }}
    {{- $_ := unset (first .) $key }}
  {{- else }}
    {{- template "ph.augmenters.final" $value }}
    {{- $_ := set (first .) $key $value }}
  {{- end }}
{{- end }}
