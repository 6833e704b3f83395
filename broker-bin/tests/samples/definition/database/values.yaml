image: registry.lab:5000/lab/postgresql:latest
replicaCount: 1
maxConnections: 20
auth:
  # Drawn anew at each upgrade if it is empty.
  password: ""
  database: postgres
service:
  type: ClusterIP
  finalizers: []
persistence:
  size: 1Gi
