image:
  # Required: an image built from deploy/Containerfile, such as registry.example/chandler.
  repository: ""
  # The default is the chart's appVersion. A digest takes its place.
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
  # Names of Secrets in the release's namespace.
  pullSecrets: []

broker:
  enabled: true
  # The configuration file (docs/configuration.md). The chart adds its namespace, certificate, login and sources.
  config:
    registry: []
    # How OpenShift's objects are converted for Kubernetes (docs/clusters.md).
    # cluster:
    #   ingress_domain: apps.example
    #   ingress_class: nginx
    #   ssl_passthrough: true
    #   certificate_issuer: internal-ca
    #   image_streams: {"app:latest": "registry.example/app:1"}
    dao:
      type: crd
    broker:
      refresh_interval: 5m
  # OpenShift Templates to offer, by name: --set-file broker.templates.NAME=FILE
  templates: {}
  # Service definitions to offer: each one's files by name, such as {queue: {service.yaml: TEXT}}.
  definitions: {}
  # The image that runs Helm, which definitions of charts need (docs/charts.md).
  helmRunner: ""
  login:
    # A Secret with username and password. Without one, the chart makes a password and keeps it.
    existingSecret: ""
  tls:
    # A Secret with tls.crt and tls.key for chandler-broker.NAMESPACE.svc. By default the chart makes one.
    existingSecret: ""
    # That Secret's authority in PEM. The default is its entry ca.crt, or else what the controller already trusts.
    authority: ""
    # More DNS names for the certificate that the chart makes.
    extraNames: []
  service:
    type: ClusterIP
    annotations: {}
  registration:
    # Whether to make a ClusterServiceBroker. The default is controller.enabled.
    enabled: null
    # The default is the release's name.
    name: ""
    relistDuration: 1m
    catalogRestrictions: {}
  replicas: 2
  resources:
    requests: {cpu: 20m, memory: 64Mi}
  env: []
  volumes: []
  volumeMounts: []
  podAnnotations: {}
  podLabels: {}
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []
  affinity: {}

controller:
  enabled: true
  # More flags for `chandler controller` (docs/service-catalog-operating.md), such as --cluster-id=ID.
  args: []
  # Replace the resource types of Kubernetes Service Catalog. Stop it first (docs/migrating.md).
  takeOver: false
  # If given, a NetworkPolicy lets only these addresses call admission.
  apiServerCidrs: []
  replicas: 2
  resources:
    requests: {cpu: 20m, memory: 64Mi}
  env: []
  volumes: []
  volumeMounts: []
  podAnnotations: {}
  podLabels: {}
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []
  affinity: {}
