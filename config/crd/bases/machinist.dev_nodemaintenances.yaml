---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  labels:
    app.kubernetes.io/name: machinist
  name: nodemaintenances.machinist.dev
spec:
  group: machinist.dev
  names:
    kind: NodeMaintenance
    listKind: NodeMaintenanceList
    plural: nodemaintenances
    singular: nodemaintenance
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - description: The node to drain or reboot.
      jsonPath: .spec.nodeName
      name: Node
      type: string
    - description: Drain or Reboot.
      jsonPath: .spec.action
      name: Action
      type: string
    - description: How far the request is.
      jsonPath: .status.phase
      name: Phase
      type: string
    - description: Who made the request.
      jsonPath: .spec.requester
      name: Requester
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - description: What the request waits for.
      jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          NodeMaintenance asks for a node to be drained or rebooted, within the
          maxUnavailable that it shares with the pool's updates. Deleting it uncordons the node.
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
            description: spec describes the request. Only its reason can be changed.
            properties:
              action:
                description: |-
                  action is Drain, which drains the node and holds it for the requester until
                  the request is deleted; or Reboot, which drains, reboots and uncordons it.
                enum:
                - Drain
                - Reboot
                type: string
                x-kubernetes-validations:
                - message: cannot be changed; delete the request and make another
                  rule: self == oldSelf
              holdPool:
                description: |-
                  holdPool makes the request wait until no other work is in progress in the node's
                  pool. It then keeps other work in that pool from starting until it ends.
                type: boolean
              nodeName:
                description: nodeName is the name of the Node.
                maxLength: 253
                minLength: 1
                type: string
                x-kubernetes-validations:
                - message: must be the name of a Node, as kubectl get nodes prints
                    it
                  rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
                - message: cannot be changed; delete the request and make another
                  rule: self == oldSelf
              reason:
                description: reason says why, for others to read.
                maxLength: 1024
                type: string
              requester:
                description: requester names the operator or person who asks, for
                  others to read.
                maxLength: 253
                type: string
            required:
            - action
            - nodeName
            type: object
            x-kubernetes-validations:
            - fieldPath: .holdPool
              message: cannot be changed; delete the request and make another
              rule: (has(self.holdPool) && self.holdPool) == (has(oldSelf.holdPool)
                && oldSelf.holdPool)
            - fieldPath: .requester
              message: cannot be changed; delete the request and make another
              rule: '(has(self.requester) ? self.requester : "") == (has(oldSelf.requester)
                ? oldSelf.requester : "")'
          status:
            description: status says how far the request is, and what it waits for.
            properties:
              conditions:
                description: |-
                  conditions are Admitted, Ready and, for a Reboot, Completed. The message of
                  Ready says what the request waits for.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              phase:
                description: |-
                  phase goes Pending, Draining, Ready; for a Reboot it goes on to Rebooting and
                  Completed. A phase that passes quickly may not be shown.
                enum:
                - Pending
                - Draining
                - Ready
                - Rebooting
                - Completed
                type: string
              pool:
                description: pool is the MachineConfigPool whose budget the request
                  uses or waits for.
                type: string
              ticket:
                description: ticket orders requests that were made within the same
                  second.
                format: int64
                type: integer
            type: object
        required:
        - spec
        type: object
    selectableFields:
    - jsonPath: .spec.nodeName
    served: true
    storage: true
    subresources:
      status: {}
