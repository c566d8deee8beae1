$schema: http://json-schema.org/draft-07/schema#
title: x-davit in a Compose file
type: object
properties:
  services:
    additionalProperties:
      properties:
        x-davit:
          description: Blocks that are laid over what davit makes of this service.
          type: [object, "null"]
          additionalProperties: false
          properties:
            workload: &use {$ref: "#/definitions/use"}
            service: *use
            ingress: *use
            ordinals:
              description: Pod blocks for single replicas. Quote the keys.
              type: [object, "null"]
              propertyNames: {pattern: '^([0-9]+(-([0-9]*|max))?|-[0-9]+)$'}
              additionalProperties: *use
  x-davit:
    description: The project's defaults for davit's flags, and its blocks.
    type: [object, "null"]
    additionalProperties: false
    properties:
      acme:
        description: Order a certificate for each host, and renew it.
        type: [object, "null"]
        additionalProperties: false
        properties:
          ca: {description: "The authority of the ACME server's own certificate, as PEM text or a file's path.", type: string}
          client: {description: cert-manager or lego; by default cert-manager where the cluster has it., type: string}
          curlImage: {description: The image in which lego runs; it needs curl., type: string}
          email: {description: The address of the ACME account., type: string}
          image: {description: An image with version 4 of lego at /lego., type: string}
          issuer: {description: "A ClusterIssuer of cert-manager, or Issuer/NAME.", type: string}
          server: {description: The ACME directory; Let's Encrypt by default., type: string}
          serviceAccountName: {description: "A service account for lego that may get, create and patch Secrets.", type: string}
      auto: {description: Decide as Docker would whatever the labels leave open., type: [boolean, string]}
      backup:
        description: Back up every volume on a schedule, with restic.
        type: [object, "null"]
        additionalProperties: false
        properties:
          environment: {description: "Variables for restic, such as RESTIC_PASSWORD.", type: object, additionalProperties: &text {type: string}}
          files: {description: The content of files in restic's working folder., type: object, additionalProperties: *text}
          image: {description: An image with restic and busybox., type: string}
          keep:
            description: How many backups of each period stay.
            type: object
            additionalProperties: false
            properties: {last: &count {type: [integer, string]}, hourly: *count, daily: *count, weekly: *count, monthly: *count, yearly: *count}
          memoryLimit: {description: For each container that saves or restores., type: string}
          options: {description: What restic takes with --option., type: object, additionalProperties: *text}
          repository: {description: The address of the restic repository., type: string}
          schedule: {description: "A cron schedule; 0 3 * * * by default.", type: string}
          serviceAccountName: {description: A service account that a cloud lets into the repository., type: string}
          timeZone: {description: The time zone of the schedule; UTC by default., type: string}
      variables:
        description: Variables whose values davit generates once, or takes from a command.
        type: [object, "null"]
        additionalProperties:
          type: object
          additionalProperties: false
          properties:
            command: {description: A program that prints the value., type: [array, string], items: {type: [string, number]}}
            generate: {description: "Generate the value once, and keep it in the cluster.", type: [boolean, string]}
            length: {description: The number of characters of a generated value; 32 by default., type: [integer, string]}
      networks:
        description: For each network that projects share, the other namespaces on it, each with the names of its services.
        type: [object, "null"]
        additionalProperties: {type: [object, "null"], additionalProperties: {type: [array, "null"], items: {type: string}}}
      clusterDomain: {description: The end of the full names of Services; cluster.local by default., type: string}
      volumeSize: {description: The size of each volume that has no label for it., type: string}
      storageClass: {description: The StorageClass of each volume that has no label for it., type: string}
      binds:
        description: What to do with bind mounts that have no label.
        anyOf: [{enum: [ignore, carry]}, &variable {type: string, pattern: '\$'}]
      freeze:
        description: What to make of the ConfigMaps and Secrets that pods read.
        # An editor that follows YAML 1.1 reads a bare off as false.
        anyOf: [{enum: [hash, maps, "off", false]}, *variable]
      compat:
        description: Whose files, names and defaults to use.
        anyOf: [{enum: [none, k8ify]}, *variable]
      carry: {description: "With compat: k8ify, the Compose keys to carry although k8ify ignores them.", type: array, items: {type: string}}
      context: {description: The only kubeconfig context in which the project may run., type: string}
      namespace: {description: The namespace in which the project runs., type: string}
      helperImage: {description: The busybox image of the containers that wait and prepare volumes., type: string}
      networkPolicies: {description: Keep services apart as their Compose networks do., type: [boolean, string]}
      openshift: {description: Leave to OpenShift what it chooses itself., type: [boolean, string]}
      qualifyImages: {description: Write the full names of images from Docker Hub., type: [boolean, string]}
      registry: {description: What the names of the images that davit builds start with., type: string}
      rewriteHosts: {description: Rewrite host names that had to change., type: [boolean, string]}
