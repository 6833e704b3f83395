name: postgresql
display_name: PostgreSQL
description: A PostgreSQL 18 server with one database and its owner
documentation_url: https://www.postgresql.org/docs/18/
tags: [postgresql, database]
chart: {repository: "https://groundhog2k.github.io/helm-charts", name: postgres, version: 1.6.7}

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
    description: Lower-case letters, digits and underscores; not postgres
    type: string
    default: app
    pattern: "^[a-z][a-z0-9_]*$"
    max_length: 63
values:
  fullnameOverride: ${.instance.name}
  settings:
    superuserPassword: {value: "${.generated.superuser}"}
  userDatabase:
    name: {value: "${.parameters.database}"}
    user: {value: "${.parameters.username}"}
    password: {value: "${.generated.password}"}
# No plan leads to another, since an update cannot be relied on to resize a volume.
plans:
  - name: small
    description: 256 MiB of memory and 1 GiB of storage
    values:
      resources: {requests: {cpu: 100m, memory: 256Mi}, limits: {memory: 256Mi}}
      storage: {requestedSize: 1Gi}
  - name: large
    description: 2 GiB of memory and 20 GiB of storage
    values:
      resources: {requests: {cpu: 1, memory: 2Gi}, limits: {memory: 2Gi}}
      storage: {requestedSize: 20Gi}

objects:
  service: {kind: Service, name: "${.instance.name}"}
  secret: {kind: Secret, name: "${.instance.name}"}
credentials:
  host: ${.objects.service.metadata.name}.${.instance.namespace}.svc
  port: ${.objects.service.spec.ports[?(@.name=="postgres")].port}
  username: ${.parameters.username}
  password: ${.objects.secret.data.USERDB_PASSWORD}
  database: ${.parameters.database}
  uri: postgresql://${.credentials.username}:${.credentials.password}@${.credentials.host}:${.credentials.port}/${.credentials.database}
