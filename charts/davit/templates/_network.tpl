{{/* The keys of Services, Ingresses, their classes and network policies. */}}

{{- define "davit.translate.service" }}
  {{- template "davit.service_ports" . }}
  {{- $_ := set .body "spec" (dict "type" "ClusterIP") }}
  {{- if not .keys.type }}{{ $_ = unset .keys "type" }}{{ end }}
{{- end }}

{{- define "davit.complete.service" }}
  {{- $spec := .body.spec }}
  {{- template "davit.default_protocols" (list . $spec) }}
  {{- if deepEqual $spec.type "ExternalName" }}
    {{- template "davit.need" (list . $spec.externalName "`externalName`") }}
  {{- else if not (deepEqual $spec.clusterIP "None") }}
    {{- template "davit.need" (list . $spec.ports "`ports`, unless it has `clusterIP: None`") }}
  {{- end }}
{{- end }}

{{- define "davit.translate.ingress" }}
  {{- $run := . }}{{ $keys := .keys }}
  {{- range list "hosts" "rules" "tls" }}{{ template "davit.items" (list $run $keys .) }}{{ end }}
  {{- $rules := $keys.hosts | default list }}
  {{- if or $keys.host (and (not $rules) (hasKey $keys "rules_path")) }}
    {{- $rules = list (pick $keys "host" "rules_path") }}
  {{- end }}
  {{- range $rules }}{{ template "davit.ingress_rule" (list $run .) }}{{ end }}
  {{- with $rules }}{{ $_ := set $keys "rules" (concat . ($keys.rules | default list)) }}{{ end }}
  {{- range list "host" "hosts" "rules_path" }}{{ $_ := unset $keys . }}{{ end }}
  {{- range $keys.tls }}
    {{- template "davit.only" (list $run . "networking.v1.IngressTLS" "tls") }}
    {{- template "davit.text_list" (list $run . "hosts") }}
  {{- end }}
{{- end }}

{{- define "davit.complete.ingress" }}
  {{- template "davit.default" (list .body "spec" dict) }}
  {{- template "davit.need" (list . (or .body.spec.rules .body.spec.defaultBackend) "`rules_path`, `hosts` or `defaultBackend`") }}
{{- end }}

{{/* (run, map with `host` and `rules_path`). Makes a rule of it. */}}
{{- define "davit.ingress_rule" }}
  {{- $run := first . }}{{ $rule := last . }}
  {{- template "davit.only" (list $run $rule (list "host" "rules_path") "hosts") }}
  {{- template "davit.items" (append . "rules_path") }}
  {{- range $path := $rule.rules_path }}
    {{- template "davit.unquote" (list $run $path "port" "int-or-text") }}
    {{- if hasKey $path "service" }}
      {{- $port := dict }}
      {{- with $path.port }}{{ $_ := set $port (ternary "name" "number" (kindIs "string" .)) . }}{{ end }}
      {{- with $path.port_name }}{{ $_ := set $port "name" . }}{{ end }}
      {{- template "davit.need" (list $run $port "`port` or `port_name` in each item of `rules_path`") }}
      {{- $_ := set $path "backend" (dict "service" (dict "name" $path.service "port" $port)) }}
    {{- end }}
    {{- range list "service" "port" "port_name" }}{{ $_ := unset $path . }}{{ end }}
    {{- template "davit.default" (list $path "pathType" "Prefix") }}
    {{- template "davit.only" (list $run $path "networking.v1.HTTPIngressPath" "rules_path") }}
  {{- end }}
  {{- if hasKey $rule "rules_path" }}
    {{- $_ := unset (set $rule "http" (dict "paths" $rule.rules_path)) "rules_path" }}
  {{- end }}
{{- end }}

{{/* Takes an Ingress's `spec`. `networking.k8s.io/v1beta1` has flat backends and no types of path. */}}
{{- define "davit.beta_ingress" }}
  {{- with .defaultBackend }}{{ $_ := unset (set $ "backend" .) "defaultBackend" }}{{ end }}
  {{- $owners := list . }}
  {{- range .rules }}{{ with .http }}{{ $owners = concat $owners (.paths | default list) }}{{ end }}{{ end }}
  {{- range $owner := $owners }}
    {{- $_ := unset $owner "pathType" }}
    {{- with get ($owner.backend | default dict) "service" }}
      {{- $backend := dict "serviceName" .name }}
      {{- with .port }}{{ $_ = set $backend "servicePort" (or .number .name) }}{{ end }}
      {{- $_ = set $owner "backend" $backend }}
    {{- end }}
  {{- end }}
{{- end }}

{{- define "davit.translate.ingress_class" }}
  {{- $keys := .keys }}
  {{- template "davit.rename" (list . $keys "ingressController" "controller") }}
  {{- template "davit.expect" (list . $keys "spec" "map") }}
  {{- template "davit.need" (list . (or $keys.controller (get ($keys.spec | default dict) "controller")) "`ingressController`") }}
  {{- template "davit.default" (list $keys "annotations" dict) }}
  {{- $_ := set $keys.annotations "ingressclass.kubernetes.io/is-default-class" ($keys.isDefault | default false) }}
  {{- $parameters := set (pick $keys "name") "kind" "IngressParameters" }}
  {{- if and $keys.namespace (not (include "davit.is_before" (list . 23))) }}
    {{- $_ = set (set $parameters "scope" "Namespace") "namespace" $keys.namespace }}
  {{- end }}
  {{- template "davit.expect" (list . $keys "parameters" "map") }}
  {{- range $key, $value := $keys.parameters }}{{ $_ = set $parameters $key $value }}{{ end }}
  {{- $_ = unset (unset (set $keys "parameters" $parameters) "isDefault") "namespace" }}
{{- end }}

{{/* Without a selector, a policy is for every pod. */}}
{{- define "davit.translate.network_policy" }}
  {{- template "davit.translate.selector" . }}
  {{- $_ := set .body "spec" (dict "podSelector" (.keys.selector | default dict)) }}
  {{- $_ = unset .keys "selector" }}
{{- end }}
