# Any map or list may be text instead, since a reference can stand for it.
$schema: http://json-schema.org/draft-07/schema#
title: davit block file
type: object
additionalProperties: false
patternProperties: {"^x-": {}}
properties:
  blocks:
    description: Blocks by name. a.@b inherits from a.
    type: [object, "null"]
    additionalProperties: {$ref: "#/definitions/block"}
  objects:
    description: What to render.
    type: [array, "null"]
    items: {$ref: "#/definitions/entry"}
  stash:
    description: Named values, for $(stash.NAME).
    type: [object, "null"]
definitions:
  entry:
    type: object
    additionalProperties: false
    required: [render, use]
    properties:
      render: {description: The kind of object.}
      use: {$ref: "#/definitions/use"}
      slots:
        description: Renders the block once for each slot. True takes the slots of $(values.slots).
        type: [object, boolean, string, "null"]
  use:
    description: A block, its name, or a list of those in which later ones win.
    anyOf: [{$ref: "#/definitions/block"}, {type: array, items: {$ref: "#/definitions/block"}}]
  block:
    type: [object, string, "null"]
    properties:
      containers: &list {type: [array, string, "null"], items: {$ref: "#/definitions/container"}}
      init_containers: *list
      containers_dict: &dict {type: [object, string, "null"], additionalProperties: {$ref: "#/definitions/container"}}
      init_containers_dict: *dict
      volumes: {type: [array, string, "null"]}
      volumes_dict: {type: [object, string, "null"]}
  container:
    type: [object, string, "null"]
    properties:
      env_literal: {description: Variables and their values., type: [object, string, "null"]}
      env_dict: {description: "Variables by name, each a value or an item of env.", type: [object, string, "null"]}
      env_from_field_ref: {description: "Variables and fields of the pod, such as spec.nodeName.", type: [object, string, "null"]}
      env_values_configmap: {description: "Items of {configmap: NAME, values: {VARIABLE: KEY}}.", type: [array, string, "null"]}
      env_values_secret: {description: "Items of {secret: NAME, values: {VARIABLE: KEY}}.", type: [array, string, "null"]}
      env_from_resource_ref: {description: "Items of {container: NAME, values: {VARIABLE: RESOURCE}}.", type: [array, string, "null"]}
