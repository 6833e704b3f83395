name: rabbitmq
display_name: RabbitMQ
description: A RabbitMQ 4 message broker of one node
documentation_url: https://www.rabbitmq.com/docs
tags: [rabbitmq, amqp, queue]
chart: {repository: "oci://registry-1.docker.io/cloudpirates", name: rabbitmq, version: 0.21.18}

parameters:
  - name: username
    title: User name
    description: Lower-case letters, digits and underscores
    type: string
    default: app
    pattern: "^[a-z][a-z0-9_]*$"
    max_length: 32
values:
  fullnameOverride: ${.instance.name}
  auth:
    username: ${.parameters.username}
    password: ${.generated.password}
    erlangCookie: ${.generated.cookie}
# No plan leads to another, since an update cannot be relied on to resize a volume.
plans:
  - name: small
    description: 512 MiB of memory and 2 GiB of storage
    values:
      resources: {requests: {cpu: 200m, memory: 512Mi}, limits: {memory: 512Mi}}
      persistence: {size: 2Gi}
  - name: large
    description: 2 GiB of memory and 20 GiB of storage
    values:
      resources: {requests: {cpu: 1, memory: 2Gi}, limits: {memory: 2Gi}}
      persistence: {size: 20Gi}

objects:
  service: {kind: Service, name: "${.instance.name}"}
  secret: {kind: Secret, name: "${.instance.name}"}
credentials:
  host: ${.objects.service.metadata.name}.${.instance.namespace}.svc
  port: ${.objects.service.spec.ports[?(@.name=="amqp")].port}
  username: ${.parameters.username}
  password: ${.objects.secret.data.password}
  uri: amqp://${.credentials.username}:${.credentials.password}@${.credentials.host}:${.credentials.port}
