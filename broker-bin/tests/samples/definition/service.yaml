name: database
description: A PostgreSQL server
chart: {file: database}
parameters:
  - {name: database, type: string, default: app}
  - {name: connections, type: int, default: 20, minimum: 10, updatable: true}
values:
  maxConnections: ${.parameters.connections}
  auth:
    database: ${.parameters.database}
    password: p@ss/w:rd?#%& ${.generated.password}
plans:
  - {name: small, description: One server}
  - name: broken
    description: A server that never starts, and a Service that never goes
    values: {image: "registry.lab:5000/lab/absent:1", service: {finalizers: [example.com/hold]}}
objects:
  secret: {kind: Secret, name: "${.instance.name}"}
  service: {kind: Service, name: "${.instance.name}"}
credentials:
  password: ${.objects.secret.data.password}
  uri: postgresql://postgres:${.credentials.password}@${.objects.service.spec.clusterIP}:${.objects.service.spec.ports[0].port}/${.parameters.database}
