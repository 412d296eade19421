# Lets `images`, here or in an overlay, also set the image that the webhook injects.
images:
  - kind: Deployment
    path: spec/template/spec/containers[]/env[]/value
