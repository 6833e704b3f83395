{{- define "chandler.broker.host" -}}
chandler-broker.{{ .Release.Namespace }}.svc
{{- end }}

{{- define "chandler.broker.login" -}}
{{ .Values.broker.login.existingSecret | default "chandler-broker-login" }}
{{- end }}

{{- define "chandler.broker.tls" -}}
{{ .Values.broker.tls.existingSecret | default "chandler-broker-tls" }}
{{- end }}

{{/* The name of the ClusterServiceBroker, or nothing if there is to be none. */}}
{{- define "chandler.broker.registration" -}}
{{- $given := .Values.broker.registration }}
{{- if and .Values.broker.enabled (ternary $given.enabled .Values.controller.enabled (kindIs "bool" $given.enabled)) }}
{{- $given.name | default .Release.Name }}
{{- end }}
{{- end }}

{{/* The user's configuration, with what the chart decides. */}}
{{- define "chandler.broker.config" -}}
{{- $config := deepCopy .Values.broker.config }}
{{- $login := dict "type" "basic" "enabled" true "directory" "/etc/chandler/login" }}
{{- $broker := dict "ssl_cert" "/etc/chandler/tls/tls.crt" "ssl_cert_key" "/etc/chandler/tls/tls.key" }}
{{- $_ := set $broker "auth" (prepend (dig "broker" "auth" list $config) $login) }}
{{- $sources := append ($config.registry | default list) (dict "type" "template_configmap" "name" "templates") }}
{{- $sources = append $sources (dict "type" "definition_configmap" "name" "defined" "runner" (.Values.broker.helmRunner | default "")) }}
{{- $own := dict "broker" $broker "registry" $sources "openshift" (dict "namespace" .Release.Namespace) }}
{{- mergeOverwrite $config $own | toYaml }}
{{- end }}

{{/* The entries of the certificate's Secret. A new one is made at each call, so it is called once. */}}
{{- define "chandler.broker.certificate" -}}
{{- $tls := .Values.broker.tls }}
{{- $kept := (lookup "v1" "Secret" .Release.Namespace (include "chandler.broker.tls" .)).data }}
{{- if or $kept $tls.existingSecret }}
{{- toYaml ($kept | default dict) }}
{{- else }}
{{- $names := prepend $tls.extraNames (include "chandler.broker.host" .) }}
{{- $authority := genCA "Chandler broker authority" 3650 }}
{{- $certificate := genSignedCert "chandler-broker" nil (append $names "localhost") 3650 $authority }}
ca.crt: {{ b64enc $authority.Cert }}
tls.crt: {{ b64enc $certificate.Cert }}
tls.key: {{ b64enc $certificate.Key }}
{{- end }}
{{- end }}
