# Point `images` at the image that `make image` built, then run: kubectl apply -k deploy
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - restatus.yaml
images:
  - name: restatus
    newName: registry.example/restatus
    newTag: 0.2.0
configurations:
  - image-fields.yaml
