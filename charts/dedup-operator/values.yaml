# The image that holds the operator and the engine. None is published: build it
# with "make image".
image:
  repository: dedup
  # The default is the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent

engine:
  # The image that meters run. What is left empty is taken from the one above.
  # Pin the tag to upgrade the operator without restarting any meter.
  image:
    repository: ""
    tag: ""
    pullPolicy: ""

# The operator's replicas. One leads, and the others stand by.
replicas: 1

# The operator's resources.
resources:
  requests: {cpu: 10m, memory: 64Mi}
  limits: {memory: 512Mi}
