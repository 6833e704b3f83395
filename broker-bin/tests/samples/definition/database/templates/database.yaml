apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}
stringData:
  password: {{ .Values.auth.password | default (randAlphaNum 16) | quote }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
  finalizers: {{ toJson .Values.service.finalizers }}
spec:
  type: {{ .Values.service.type }}
  selector: {app.kubernetes.io/instance: {{ .Release.Name }}}
  ports: [{name: postgresql, port: 5432}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ .Release.Name }}
spec:
  replicas: {{ .Values.replicaCount }}
  serviceName: {{ .Release.Name }}
  selector:
    matchLabels: {app.kubernetes.io/instance: {{ .Release.Name }}}
  template:
    metadata:
      labels: {app.kubernetes.io/instance: {{ .Release.Name }}}
    spec:
      containers:
        - name: postgresql
          image: {{ .Values.image }}
          args: [postgres, --max_connections={{ .Values.maxConnections }}]
          env:
            - {name: PGDATA, value: /data/pgdata}
            - {name: POSTGRES_PASSWORD_FILE, value: /etc/secret/password}
            - {name: POSTGRES_DB, value: {{ tpl .Values.auth.database . | quote }}}
          readinessProbe:
            exec: {command: [pg_isready, --host=127.0.0.1, --username=postgres]}
            periodSeconds: 2
            timeoutSeconds: 5
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: secret, mountPath: /etc/secret, readOnly: true}
      volumes:
        - {name: secret, secret: {secretName: {{ .Release.Name }}}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: {{ .Values.persistence.size }}}}
