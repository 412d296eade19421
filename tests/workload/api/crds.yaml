apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: releases.demo.restatus.dev
spec:
  group: demo.restatus.dev
  scope: Namespaced
  names: {kind: Release, plural: releases}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              required: [version]
              properties:
                version: {type: string}
            status:
              type: object
              properties:
                observedGeneration: {type: integer, format: int64}
                message: {type: string}
                lastTransitionTime: {type: string, format: date-time}
                conditions:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status, reason, message, lastTransitionTime]
                    properties:
                      type: {type: string}
                      status: {type: string, enum: ["True", "False", Unknown]}
                      reason: {type: string}
                      message: {type: string}
                      observedGeneration: {type: integer, format: int64}
                      lastTransitionTime: {type: string, format: date-time}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: policies.demo.restatus.dev
spec:
  group: demo.restatus.dev
  scope: Namespaced
  names: {kind: Policy, plural: policies}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              required: [gateway, allow]
              properties:
                gateway: {type: string}
                allow: {type: array, items: {type: string}}
            status:
              type: object
              properties:
                ancestors:
                  type: array
                  maxItems: 16
                  x-kubernetes-list-type: atomic
                  items:
                    type: object
                    required: [ancestorRef, controllerName]
                    properties:
                      controllerName: {type: string}
                      ancestorRef:
                        type: object
                        required: [name]
                        properties:
                          group: {type: string, default: gateway.networking.k8s.io}
                          kind: {type: string, default: Gateway}
                          name: {type: string}
                      conditions:
                        type: array
                        x-kubernetes-list-type: map
                        x-kubernetes-list-map-keys: [type]
                        items:
                          type: object
                          required: [type, status, reason, message, lastTransitionTime]
                          properties:
                            type: {type: string}
                            status: {type: string, enum: ["True", "False", Unknown]}
                            reason: {type: string}
                            message: {type: string}
                            observedGeneration: {type: integer, format: int64}
                            lastTransitionTime: {type: string, format: date-time}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: sites.demo.restatus.dev
spec:
  group: demo.restatus.dev
  scope: Namespaced
  names: {kind: Site, plural: sites}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              required: [replicas, hosts]
              properties:
                replicas: {type: integer, format: int32}
                hosts: {type: array, items: {type: string}}
            status:
              type: object
              properties:
                observedGeneration: {type: integer, format: int64}
