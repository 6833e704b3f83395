name: mariadb
display_name: MariaDB
description: A MariaDB 12 server with one database and its user
documentation_url: https://mariadb.com/docs/server
tags: [mariadb, mysql, database]
chart: {repository: "https://groundhog2k.github.io/helm-charts", name: mariadb, version: 4.5.3}

parameters:
  - name: database
    title: Database name
    description: Lower-case letters, digits and underscores
    type: string
    default: app
    pattern: "^[a-z][a-z0-9_]*$"
    max_length: 64
  - name: username
    title: User name
    description: Lower-case letters, digits and underscores; not root
    type: string
    default: app
    pattern: "^[a-z][a-z0-9_]*$"
    max_length: 32
values:
  fullnameOverride: ${.instance.name}
  settings:
    rootPassword: {value: "${.generated.root}"}
  userDatabase:
    name: {value: "${.parameters.database}"}
    user: {value: "${.parameters.username}"}
    password: {value: "${.generated.password}"}
# No plan leads to another, since an update cannot be relied on to resize a volume.
plans:
  - name: small
    description: 512 MiB of memory and 2 GiB of storage
    values:
      resources: {requests: {cpu: 100m, memory: 512Mi}, limits: {memory: 512Mi}}
      storage: {requestedSize: 2Gi}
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
  port: ${.objects.service.spec.ports[?(@.name=="sql")].port}
  username: ${.parameters.username}
  password: ${.objects.secret.data.MARIADB_PASSWORD}
  database: ${.parameters.database}
  uri: mysql://${.credentials.username}:${.credentials.password}@${.credentials.host}:${.credentials.port}/${.credentials.database}
