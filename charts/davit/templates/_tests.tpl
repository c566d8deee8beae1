{{/* Pods for `helm test`. */}}

{{- define "davit.complete.test" }}
  {{- template "davit.complete.pod" . }}
  {{- template "davit.branch" (list . .body.metadata "annotations") }}
  {{- $_ := set .body.metadata.annotations "helm.sh/hook" "test" }}
  {{- $_ = set .body.spec "restartPolicy" "Never" }}
{{- end }}

{{/* Turns the keys into a block for the render `test`. */}}
{{- define "davit.translate.curl_test" }}
  {{- $run := . }}{{ $keys := .keys }}
  {{- template "davit.expect" (list $run $keys "curl_options" "map") }}
  {{- $options := $keys.curl_options | default dict }}
  {{- template "davit.only" (list $run $options (list "url" "verb" "headers") "curl_options") }}
  {{- template "davit.need" (list $run $options.url "`curl_options.url`") }}
  {{- template "davit.expect" (list $run $options "headers" "slice") }}
  {{- $arguments := list "-X" ($options.verb | default "GET") }}
  {{- range $options.headers }}{{ $arguments = concat $arguments (list "-H" .) }}{{ end }}
  {{- $curl := dict "name" "test" "image" "curlimages/curl" "args" (append $arguments (get $options "url")) }}
  {{- template "davit.text_list" (list $run $curl "args") }}
  {{- template "davit.translate.pod" . }}
  {{- /* The block's own containers go over it, so that `test` can have another image. */}}
  {{- $own := pick $keys "containers" }}
  {{- $_ := unset (set $keys "containers" (list $curl)) "curl_options" }}
  {{- template "davit.merge" (list $run $keys $own "core.v1.PodSpec") }}
  {{- template "davit.branch" (list $run $keys "annotations") }}
  {{- template "davit.default" (list $keys.annotations "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded") }}
{{- end }}

{{- define "ph.curl.template_structure" }}
  {{- $run := dict "what" "ph.curl.template_structure" "strict" true }}
  {{- template "davit.start_settled" (list $run .) }}
  {{- template "davit.translate.curl_test" $run }}
  {{- template "davit.yaml" $run.keys }}
{{- end }}
