name: valkey
display_name: Valkey
description: A Valkey 9 server, which speaks the protocol of Redis
documentation_url: https://valkey.io/docs/
tags: [valkey, redis, cache]
chart: {repository: "https://valkey.io/valkey-helm", name: valkey, version: 0.11.0}

parameters:
  - name: log_level
    title: Log level
    type: enum
    enum: [warning, notice, verbose]
    default: notice
    updatable: true
values:
  fullnameOverride: ${.instance.name}
  auth:
    enabled: true
    aclUsers:
      default: {permissions: "~* &* +@all", password: "${.generated.password}"}
# No plan leads to another, since an update cannot be relied on to resize a volume.
plans:
  - name: cache
    description: 192 MiB of keys in memory. The least used give way, and all go with the pod
    values:
      resources: {requests: {cpu: 100m, memory: 256Mi}, limits: {memory: 256Mi}}
      valkeyConfig: |
        loglevel ${.parameters.log_level}
        maxmemory 192mb
        maxmemory-policy allkeys-lru
        save ""
  - name: durable
    description: 512 MiB of keys, with each write logged to a volume
    values:
      resources: {requests: {cpu: 250m, memory: 1Gi}, limits: {memory: 1Gi}}
      dataStorage: {enabled: true, requestedSize: 4Gi}
      # Two pods must never write to the one volume.
      deploymentStrategy: Recreate
      valkeyConfig: |
        loglevel ${.parameters.log_level}
        maxmemory 512mb
        appendonly yes

objects:
  service: {kind: Service, name: "${.instance.name}"}
  secret: {kind: Secret, name: "${.instance.name}-auth"}
credentials:
  host: ${.objects.service.metadata.name}.${.instance.namespace}.svc
  port: ${.objects.service.spec.ports[?(@.name=="tcp")].port}
  username: default
  password: ${.objects.secret.data.default-password}
  uri: redis://${.credentials.username}:${.credentials.password}@${.credentials.host}:${.credentials.port}
