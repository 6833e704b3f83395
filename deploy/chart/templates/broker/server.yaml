{{- if .Values.broker.enabled }}
{{- $broker := dict "root" . "part" "broker" "values" .Values.broker }}
{{- $config := include "chandler.broker.config" . }}
# A Secret, because a source's entry may hold a password.
apiVersion: v1
kind: Secret
{{ include "chandler.metadata" (merge (dict "name" "chandler-broker-config") $broker) }}
data:
  config.yaml: {{ b64enc $config }}

{{- with .Values.broker.templates }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: chandler-broker-templates
  namespace: {{ quote $.Release.Namespace }}
  labels:
    chandler.io/template: "true"
    {{- include "chandler.labels" $broker | nindent 4 }}
data: {{- toYaml . | nindent 2 }}
{{- end }}
{{- range $name, $files := .Values.broker.definitions }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: chandler-definition-{{ $name }}
  namespace: {{ quote $.Release.Namespace }}
  labels:
    chandler.io/definition: "true"
    {{- include "chandler.labels" $broker | nindent 4 }}
data: {{- toYaml $files | nindent 2 }}
{{- end }}
---
apiVersion: v1
kind: Service
{{ include "chandler.metadata" (merge (dict "annotations" .Values.broker.service.annotations) $broker) }}
spec:
  type: {{ .Values.broker.service.type }}
  selector: {{- include "chandler.selector" $broker | nindent 4 }}
  ports:
    - {name: https, port: 443, targetPort: https}
    {{- if dig "broker" "dashboard_redirector" "" .Values.broker.config }}
    - {name: dashboards, port: 80, targetPort: 1337}
    {{- end }}

{{- $volumes := list (dict "name" "scratch" "emptyDir" dict) }}
{{- $mounts := list (dict "name" "scratch" "mountPath" "/tmp") }}
{{- $secrets := dict "config" "chandler-broker-config" "login" (include "chandler.broker.login" .) "tls" (include "chandler.broker.tls" .) }}
{{- range $name, $secret := $secrets }}
{{- $volumes = append $volumes (dict "name" $name "secret" (dict "secretName" $secret)) }}
{{- $mounts = append $mounts (dict "name" $name "mountPath" (print "/etc/chandler/" $name) "readOnly" true) }}
{{- end }}
{{- include "chandler.server" (merge (dict
  "args" (list "serve" "--config=/etc/chandler/config/config.yaml")
  "port" 1338
  "readiness" "/readyz"
  "volumes" $volumes
  "volumeMounts" $mounts
  "podAnnotations" (dict "chandler.io/configuration" (print $config (toJson .Values.broker.templates) (toJson .Values.broker.definitions) | sha256sum))
) $broker) }}
{{- end }}
