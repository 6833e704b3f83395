name: mongodb
display_name: MongoDB
description: A MongoDB 8 server with one database and its user
documentation_url: https://www.mongodb.com/docs/manual/
tags: [mongodb, database]
chart: {repository: "https://groundhog2k.github.io/helm-charts", name: mongodb, version: 0.7.12}

parameters:
  - name: database
    title: Database name
    description: Lower-case letters, digits and underscores
    type: string
    default: app
    pattern: "^[a-z][a-z0-9_]*$"
    max_length: 63
  - name: username
    title: User name
    description: Lower-case letters, digits and underscores
    type: string
    default: app
    pattern: "^[a-z][a-z0-9_]*$"
    max_length: 32
values:
  fullnameOverride: ${.instance.name}
  # The image checks logins only if it has an administrator.
  settings: {rootUsername: root, rootPassword: "${.generated.root}"}
  userDatabase:
    name: ${.parameters.database}
    user: ${.parameters.username}
    password: ${.generated.password}
# No plan leads to another, since an update cannot be relied on to resize a volume.
plans:
  - name: small
    description: 1 GiB of memory and 5 GiB of storage
    values:
      resources: {requests: {cpu: 200m, memory: 1Gi}, limits: {memory: 1Gi}}
      storage: {requestedSize: 5Gi}
  - name: large
    description: 4 GiB of memory and 50 GiB of storage
    values:
      resources: {requests: {cpu: 1, memory: 4Gi}, limits: {memory: 4Gi}}
      storage: {requestedSize: 50Gi}

objects:
  service: {kind: Service, name: "${.instance.name}"}
  secret: {kind: Secret, name: "${.instance.name}"}
credentials:
  host: ${.objects.service.metadata.name}.${.instance.namespace}.svc
  port: ${.objects.service.spec.ports[?(@.name=="mongodb")].port}
  username: ${.parameters.username}
  password: ${.objects.secret.data.USERDB_PASSWORD}
  database: ${.parameters.database}
  uri: mongodb://${.credentials.username}:${.credentials.password}@${.credentials.host}:${.credentials.port}/${.credentials.database}
