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
    - description: How many nodes try a new target first.
      jsonPath: .spec.canary
      name: Canary
      type: integer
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
              canary:
                description: |-
                  canary is how many nodes have to confirm a new target before the others may
                  start. The default is 1; 0 gives a new target the whole budget at once.
                format: int32
                maximum: 500
                minimum: 0
                type: integer
              confirmTimeout:
                description: |-
                  confirmTimeout is how long a node may take to prove healthy after a change,
                  before it undoes that change by itself. Only time in which the host runs
                  counts. The default is 10m, and the least 30s.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a duration from 30s to 24h, such as 90s or 1h30m
                  rule: self.matches('^([0-9]{1,5}(h|m|s))+$') && duration(self) >=
                    duration('30s') && duration(self) <= duration('24h')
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
              healthChecks:
                description: |-
                  healthChecks must all pass before a change counts as confirmed. They are
                  tried again and again until confirmTimeout.
                items:
                  description: HealthCheck is one thing that holds on a healthy node.
                  properties:
                    command:
                      description: |-
                        command is a program on the host, with its arguments, that has to exit 0
                        within 20 seconds. It runs as root, with no shell.
                      items:
                        maxLength: 4096
                        type: string
                      maxItems: 64
                      minItems: 1
                      type: array
                      x-kubernetes-list-type: atomic
                      x-kubernetes-validations:
                      - message: the first item must be a program's name or absolute
                          path; there is no shell, so write [sh, -c, ...] for one
                        rule: size(self) == 0 || self[0].matches('^(/.+|[^/ ]+)$')
                    name:
                      description: name is what a report calls the check.
                      maxLength: 63
                      type: string
                    nodeCondition:
                      description: nodeCondition is a condition that the Node has
                        to have.
                      properties:
                        status:
                          description: status is "True" or "False", in quotes. The
                            default is "True".
                          enum:
                          - "True"
                          - "False"
                          type: string
                        type:
                          description: type is the condition's type, such as KernelDeadlock.
                          maxLength: 316
                          minLength: 1
                          type: string
                      required:
                      - type
                      type: object
                    unit:
                      description: unit is a systemd unit that has to be active, such
                        as chronyd.service.
                      maxLength: 255
                      pattern: ^[a-zA-Z0-9:_.\\-]+(@[a-zA-Z0-9:_.@\\-]+)?$
                      type: string
                  type: object
                  x-kubernetes-validations:
                  - message: give exactly one of unit, command and nodeCondition
                    rule: '[has(self.unit), has(self.command), has(self.nodeCondition)].exists_one(given,
                      given)'
                maxItems: 20
                type: array
                x-kubernetes-list-type: atomic
              soak:
                description: soak is how long the canaries have to stay healthy after
                  that. The default is 0.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a duration up to 720h, such as 90s or 1h30m
                  rule: self.matches('^(0|([0-9]{1,5}(h|m|s))+)$') && duration(self)
                    <= duration('720h')
            type: object
        type: object
    served: true
    storage: true
    subresources: {}
