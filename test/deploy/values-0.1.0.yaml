# The chart's defaults as released in 0.1.0.
image:
  repository: tfjob-operator
  tag: ''
  digest: ''
  pullPolicy: IfNotPresent
imagePullSecrets: []
replicas: 3
watchNamespace: ''
gangScheduler: ''
clusterDomain: ''
logLevel: info
resources:
  requests:
    cpu: 100m
    memory: 256Mi
  limits:
    memory: 1Gi
dashboard:
  enabled: true
  expose: false
  auth: ''
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
redis:
  existingSecret: ''
  urlKey: url
  passwordKey: ''
valkey:
  image: valkey/valkey:9.1-alpine
  existingSecret: ''
  maxMemory: 192mb
  networkPolicy: true
  resources:
    requests:
      cpu: 50m
      memory: 64Mi
    limits:
      memory: 320Mi
userRoles: true
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 1000
  runAsGroup: 1000
  seccompProfile:
    type: RuntimeDefault
priorityClassName: ''
nodeSelector: {}
tolerations: []
affinity: {}
podLabels: {}
podAnnotations: {}
extraArgs: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
