# Lets an overlay's images: entry reach ENGINE_IMAGE and OPERATOR_IMAGE as well as the container.
images:
  - kind: Deployment
    path: spec/template/spec/containers[]/env[]/value
