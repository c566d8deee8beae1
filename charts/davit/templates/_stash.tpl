{{/* A map for values that are worked out once. It lives on the context, as `._stash_`. */}}

{{/* Takes the context. What is there stays, so that each file may call it. */}}
{{- define "ph.stash.init" }}
  {{- if not (kindIs "map" .) }}{{ fail "the stash needs the context, such as `$`, as its first argument" }}{{ end }}
  {{- if not (hasKey . "_stash_") }}{{ $_ := set . "_stash_" dict }}{{ end }}
{{- end }}

{{/* (context, key, value). It keeps a copy. */}}
{{- define "ph.stash.set" }}
  {{- if ne (len .) 3 }}{{ fail "ph.stash.set takes a list of the context, a key and a value" }}{{ end }}
  {{- template "ph.stash.init" (first .) }}
  {{- $_ := set (first .)._stash_ (index . 1) (rest . | deepCopy | last) }}
{{- end }}

{{/* (context, key), where `a.b` reaches into a map. Text is printed as it is, and anything else as one line of YAML. */}}
{{- define "ph.stash.get" }}
  {{- if ne (len .) 2 }}{{ fail "ph.stash.get takes a list of the context and a key" }}{{ end }}
  {{- template "ph.stash.init" (first .) }}
  {{- $value := (first .)._stash_ }}{{ $key := last . }}
  {{- range ternary (list $key) (splitList "." $key) (hasKey $value $key) }}
    {{- $map := ternary $value dict (kindIs "map" $value) }}
    {{- if not (hasKey $map .) }}{{ fail (printf "ph.stash.get: the stash has no %q" $key) }}{{ end }}
    {{- $value = index $map . }}
  {{- end }}
  {{- if kindIs "string" $value }}{{ $value }}{{ else }}{{ include "davit.json" $value }}{{ end }}
{{- end }}
