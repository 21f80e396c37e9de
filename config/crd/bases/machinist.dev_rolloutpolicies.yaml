---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: rolloutpolicies.machinist.dev
spec:
  group: machinist.dev
  names:
    kind: RolloutPolicy
    listKind: RolloutPolicyList
    plural: rolloutpolicies
    singular: rolloutpolicy
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - description: What is done about drift, where no path has a rule.
      jsonPath: .spec.drift.action
      name: Drift
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          RolloutPolicy holds Machinist's own settings for the MachineConfigPool of the
          same name. A pool without one has the defaults.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: spec holds the settings.
            properties:
              drift:
                description: |-
                  drift says what to do when something that Machinist manages on a node is
                  changed, removed or re-owned. By default that is reported.
                properties:
                  action:
                    description: action holds for every path that has no rule. The
                      default is Report.
                    enum:
                    - Report
                    - Repair
                    - Ignore
                    type: string
                  paths:
                    description: paths are rules for single files and directories.
                      The longest match wins.
                    items:
                      description: DriftRule says what to do about drift at or below
                        a path.
                      properties:
                        action:
                          description: action is Report, Repair or Ignore.
                          enum:
                          - Report
                          - Repair
                          - Ignore
                          type: string
                        path:
                          description: path is a file or a directory. It is absolute,
                            and takes no wildcards.
                          maxLength: 4095
                          pattern: ^/
                          type: string
                      required:
                      - action
                      - path
                      type: object
                    maxItems: 100
                    type: array
                    x-kubernetes-list-map-keys:
                    - path
                    x-kubernetes-list-type: map
                type: object
            type: object
        type: object
    served: true
    storage: true
    subresources: {}
