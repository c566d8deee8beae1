{{/* The one merge. Without a type, as between blocks, lists replace each other; with one, they merge by their keys. */}}

{{/* (run, base, layer, type). Null or an unset value says nothing. If the run has `finals`, `key.final` replaces. */}}
{{- define "davit.merge" }}
  {{- $run := first . }}{{ $base := index . 1 }}{{ $layer := index . 2 }}{{ $type := last . }}
  {{- $fields := dict }}
  {{- if and (or (contains "." $type) (contains "/" $type)) (not (hasPrefix "[" $type)) }}
    {{- template "davit.load_type" (list $run $type) }}
    {{- $fields = (get $run.types $type).fields }}
    {{- template "davit.displace" (list $base $layer (splitList "." $type | last)) }}
  {{- end }}
  {{- /* Keys come sorted, so `key.final` has its turn after `key`. */}}
  {{- range $key, $value := $layer }}
    {{- $old := index $base $key }}
    {{- $of := get $fields $key }}
    {{- $isFinal := hasSuffix ".final" $key }}
    {{- if and $isFinal $run.finals }}
      {{- template "davit.set_final" (list $base $key $value) }}
    {{- else if and (kindIs "invalid" $value) (not $isFinal) }}
    {{- else if and (deepEqual $value "<no value>") (hasKey $base $key) }}
    {{- else if and (kindIs "map" $value) (kindIs "map" $old) }}
      {{- template "davit.merge" (list $run $old $value $of) }}
    {{- else if and (hasPrefix "[" $of) (kindIs "slice" $old) }}
      {{- template "davit.merge_lists" (list $run $base $layer $key $of) }}
    {{- else }}
      {{- if $run.finals }}{{ template "ph.augmenters.final" $value }}{{ end }}
      {{- $_ := set $base $key $value }}
    {{- end }}
  {{- end }}
{{- end }}

{{/* (run, base, layer, key, type of the list) */}}
{{- define "davit.merge_lists" }}
  {{- $run := first . }}{{ $base := index . 1 }}{{ $layer := index . 2 }}{{ $key := index . 3 }}
  {{- $parts := trimPrefix "[" (last .) | splitList "]" }}
  {{- /* Kubernetes replaces these lists whole, which would cost a pod its variables, claims or routes. */}}
  {{- $further := dict "core.v1.EnvFromSource" "configMapRef.name+secretRef.name" "core.v1.PersistentVolumeClaim" "metadata.name"
                       "networking.v1.IngressRule" "host" "networking.v1.HTTPIngressPath" "path" }}
  {{- $by := first $parts | default (get $further (last $parts)) }}
  {{- template "davit.items" (list $run $base $key) }}
  {{- template "davit.items" (list $run $layer $key) }}
  {{- $items := ternary list (get $base $key) (empty $by) }}
  {{- range $item := index $layer $key }}
    {{- $wanted := include "davit.identity" (list $item $by) }}
    {{- $found := false }}
    {{- range $known := ternary list $items (empty $by) }}
      {{- $isNamesake := and (not $wanted) $item.name (deepEqual $item.name $known.name) }}
      {{- if and (not $found) (or $isNamesake (and $wanted (eq $wanted (include "davit.identity" (list $known $by))))) }}
        {{- template "davit.merge" (list $run $known $item (last $parts)) }}
        {{- $found = true }}
      {{- end }}
    {{- end }}
    {{- if not $found }}{{ $items = append $items $item }}{{ end }}
  {{- end }}
  {{- $_ := set $base $key $items }}
{{- end }}

{{/* (item, keys between `+`). Prints what tells the item apart, or nothing if it states none of that. */}}
{{- define "davit.identity" }}
  {{- $item := first . }}{{ $values := list }}{{ $isStated := false }}
  {{- range $path := splitList "+" (last .) }}
    {{- $value := $item }}
    {{- range splitList "." $path }}{{ $value = get (ternary $value dict (kindIs "map" $value)) . }}{{ end }}
    {{- if eq $path "protocol" }}{{ $value = $value | default "TCP" }}{{ else if $value }}{{ $isStated = true }}{{ end }}
    {{- $values = append $values $value }}
  {{- end }}
  {{- if $isStated }}{{ toJson $values }}{{ end }}
{{- end }}

{{/* (base, layer, short name of their type). Takes out of the base what cannot stand beside the layer. */}}
{{- define "davit.displace" }}
  {{- $base := first . }}{{ $layer := index . 1 }}{{ $type := last . }}
  {{- $rivals := get (dict "EnvVar" (list "value" "valueFrom") "Probe" (list "exec" "httpGet" "tcpSocket" "grpc")
                           "VolumeMount" (list "subPath" "subPathExpr") "ServiceBackendPort" (list "name" "number")
                           "PodDisruptionBudgetSpec" (list "minAvailable" "maxUnavailable")) $type }}
  {{- $choice := get $layer "type" | toString }}
  {{- $losers := list }}
  {{- if $rivals }}
    {{- range $rivals }}{{ if hasKey $layer . }}{{ $losers = $rivals }}{{ end }}{{ end }}
  {{- else if eq $type "EnvVarSource" "LifecycleHandler" "IngressBackend" "Volume" }}
    {{- if omit $layer "name" }}{{ $losers = keys (omit $base "name") }}{{ end }}
  {{- else if and (eq $type "DeploymentStrategy") (not $choice) (hasKey $layer "rollingUpdate") }}
    {{- $losers = list "type" }}
  {{- else if eq $choice "Recreate" "OnDelete" }}
    {{- $losers = list "rollingUpdate" }}
  {{- else if and (eq $type "ServiceSpec") (eq $choice "NodePort" "LoadBalancer" "ExternalName") }}
    {{- $losers = list "clusterIP" }}
  {{- else if and (eq $type "SeccompProfile" "AppArmorProfile") (eq $choice "RuntimeDefault" "Unconfined") }}
    {{- $losers = list "localhostProfile" }}
  {{- end }}
  {{- range $losers }}{{ if not (hasKey $layer .) }}{{ $_ := unset $base . }}{{ end }}{{ end }}
{{- end }}
