# Written the OpenShift way. On Kubernetes, Chandler converts it.
apiVersion: template.openshift.io/v1
kind: Template
metadata:
  name: postgresql
  annotations:
    openshift.io/display-name: PostgreSQL
    description: A PostgreSQL server on a persistent volume
    tags: database,postgresql
message: The database is at ${NAME}:5432, and its password is in the Secret ${NAME}.
parameters:
  - {name: NAME, displayName: Name of the Service, generate: expression, from: "postgresql-[a-z0-9]{6}"}
  - {name: DATABASE, displayName: Database name, value: app, required: true}
  - {name: PASSWORD, displayName: Password, generate: expression, from: "[a-zA-Z0-9]{24}"}
  - {name: MAX_CONNECTIONS, displayName: Connections at once, value: "50"}
  - {name: IMAGE, displayName: Image, value: "postgres:17"}
objects:
  - apiVersion: image.openshift.io/v1
    kind: ImageStream
    metadata: {name: "${NAME}"}
    spec:
      tags: [{name: latest, from: {kind: DockerImage, name: "${IMAGE}"}}]
  - apiVersion: v1
    kind: Secret
    metadata:
      name: ${NAME}
      annotations:
        template.openshift.io/expose-username: postgres
        template.openshift.io/expose-password: "{.data.password}"
        template.openshift.io/expose-database: "{.data.database}"
    stringData: {password: "${PASSWORD}", database: "${DATABASE}"}
  - apiVersion: v1
    kind: Service
    metadata:
      name: ${NAME}
      annotations:
        template.openshift.io/expose-host: "{.spec.clusterIP}"
        template.openshift.io/expose-port: '{.spec.ports[?(.name=="postgresql")].port}'
    spec:
      selector: {deploymentconfig: "${NAME}"}
      ports: [{name: postgresql, port: 5432}]
  - apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: "${NAME}"}
    spec:
      accessModes: [ReadWriteOnce]
      resources: {requests: {storage: 1Gi}}
  - apiVersion: apps.openshift.io/v1
    kind: DeploymentConfig
    metadata: {name: "${NAME}"}
    spec:
      replicas: 1
      strategy: {type: Recreate}
      triggers:
        - type: ConfigChange
        - type: ImageChange
          imageChangeParams:
            automatic: true
            containerNames: [postgresql]
            from: {kind: ImageStreamTag, name: "${NAME}:latest"}
      template:
        metadata:
          labels: {name: "${NAME}"}
        spec:
          containers:
            - name: postgresql
              image: " "
              args: [postgres, "--max_connections=${MAX_CONNECTIONS}"]
              env:
                - {name: PGDATA, value: /var/lib/postgresql/data/pgdata}
                - {name: POSTGRES_PASSWORD_FILE, value: /etc/secret/password}
                - {name: POSTGRES_DB, valueFrom: {secretKeyRef: {name: "${NAME}", key: database}}}
              readinessProbe:
                exec: {command: [pg_isready, --host=127.0.0.1, --username=postgres]}
                periodSeconds: 2
                timeoutSeconds: 5
              volumeMounts:
                - {name: data, mountPath: /var/lib/postgresql/data}
                - {name: secret, mountPath: /etc/secret, readOnly: true}
          volumes:
            - {name: data, persistentVolumeClaim: {claimName: "${NAME}"}}
            - {name: secret, secret: {secretName: "${NAME}"}}
