{{- /* An upgrade keeps the password. */}}
{{- $earlier := lookup "v1" "Secret" .Release.Namespace .Release.Name }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}
  # Bindings get these.
  annotations:
    template.openshift.io/expose-greeting: "{.data.greeting}"
    template.openshift.io/expose-password: "{.data.password}"
data:
  greeting: {{ .Values.greeting | b64enc | quote }}
  size: {{ .Values.size | toString | b64enc | quote }}
  password: {{ dig "data" "password" (randAlphaNum 32 | b64enc) $earlier | quote }}
