{{- if .Values.broker.enabled }}
{{- $broker := dict "root" . "part" "broker" }}
{{- $config := .Values.broker.config }}
{{- $roles := include "chandler.rules" $broker | fromYaml }}

{{- /* It may grant what every sandbox needs and the roles that its configuration names, and no others. */}}
{{- $granted := append (dig "sandbox" "roles" dict $config | values) (dig "openshift" "sandbox_role" "edit" $config) }}
{{- range $roles.ClusterRole }}
{{- if has "bind" .verbs }}
{{- $_ := set . "resourceNames" (concat .resourceNames $granted | uniq | sortAlpha) }}
{{- end }}
{{- end }}
{{- include "chandler.account" (merge (dict "roles" $roles) $broker) }}

{{- /* A source in another namespace needs the rule for its kind there. */}}
{{- $resources := dict "definition_configmap" "configmaps" "template_configmap" "configmaps" "template_openshift" "templates" "local_openshift" "imagestreams" }}
{{- $elsewhere := dict }}
{{- range $source := $config.registry }}
{{- $defaults := ternary list (list "openshift") (hasSuffix "_configmap" $source.type) }}
{{- range $namespace := without ($source.namespaces | default $defaults) $.Release.Namespace }}
{{- range $roles.Role }}
{{- if has (get $resources $source.type) .resources }}
{{- $_ := set $elsewhere $namespace (append (get $elsewhere $namespace | default list) . | uniq) }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- range $namespace, $rules := $elsewhere }}
{{- include "chandler.grant" (merge (dict "kind" "Role" "namespace" $namespace "rules" $rules) $broker) }}
{{- end }}
{{- end }}
