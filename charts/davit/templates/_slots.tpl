{{/* One object for each slot. Each of these takes (block name, context). */}}
{{- define "ph.deployment_multi_slot.render" }}{{ template "davit.slots" (list . false "ph.deployment.render") }}{{ end }}
{{- define "ph.service_multi_slot.render" }}{{ template "davit.slots" (list . false "ph.service.render") }}{{ end }}
{{- define "ph.ingress_multi_slot.render" }}{{ template "davit.slots" (list . false "ph.ingress.render") }}{{ end }}
{{- define "ph.deployment_multi_slot_override.render" }}{{ template "davit.slots" (list . true "ph.deployment.render") }}{{ end }}
{{- define "ph.service_multi_slot_override.render" }}{{ template "davit.slots" (list . true "ph.service.render") }}{{ end }}
{{- define "ph.ingress_multi_slot_override.render" }}{{ template "davit.slots" (list . true "ph.ingress.render") }}{{ end }}

{{/* (block name, context, name of a render). Any further item before the last asks for `ph.override`. */}}
{{- define "ph.multi_slot.render" }}{{ template "davit.slots" (list . (gt (len .) 3) (last .)) }}{{ end }}

{{/* ((block name, context), whether it inherits, name of a render) */}}
{{- define "davit.slots" }}
  {{- $name := first (first .) }}{{ $context := index (first .) 1 }}{{ $inherits := index . 1 }}{{ $render := last . }}
  {{- $values := $context.Values }}
  {{- $run := dict "what" (printf "the slots of %q" $name) "strict" true }}
  {{- template "davit.need" (list $run (kindIs "map" $values.slots) "`.Values.slots` as a map; `{}` gives only the default slot") }}
  {{- /* `omit` copies, so that no slot is changed and `.Values` never holds itself. */}}
  {{- $slots := list (set (omit $values "Slot") "Name" "default") }}
  {{- range $slot, $own := $values.slots }}
    {{- if and $own (not (kindIs "map" $own)) }}
      {{- template "davit.fail" (list $run (printf "the slot %q must be a map" $slot)) }}
    {{- end }}
    {{- $slots = append $slots (set (omit ($own | default dict)) "Name" $slot) }}
  {{- end }}
  {{- $before := pick $values "Slot" }}
  {{- range $slot := $slots }}
    {{- if not (include "davit.skips" $slot) }}
      {{- $_ := set $values "Slot" $slot }}
      {{- $_ = set $run "what" (printf "%q in the slot %q" $name $slot.Name) }}
      {{- if $inherits }}
        {{- template "davit.read" (list $run (include "ph.override" (list $name $context))) }}
      {{- else }}
        {{- template "davit.read" (list $run (include $name $context)) }}
      {{- end }}
      {{- if not (include "davit.skips" $run.keys) }}
        {{- printf "\n---\n%s" (include $render $run.keys | trimAll "\n") }}
      {{- end }}
    {{- end }}
  {{- end }}
  {{- $_ := unset $values "Slot" }}
  {{- range $key, $value := $before }}{{ $_ = set $values $key $value }}{{ end }}
  {{- "\n" }}
{{- end }}

{{- define "davit.skips" }}{{ if and .SKIP (not (eq (toString .SKIP) "false" "<no value>")) }}true{{ end }}{{ end }}
