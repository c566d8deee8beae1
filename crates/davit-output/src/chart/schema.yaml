image: {type: string, minLength: 1}
replicas: {type: integer, minimum: 0}
resources:
  description: The container's requests and limits.
  type: object
  additionalProperties: false
  properties:
    requests: &quantities
      type: [object, "null"]
      additionalProperties:
        type: [string, number, "null"]
        pattern: &quantity '^[+]?[0-9.]+([numkMGTPE]|[KMGTPE]i|[eE][-+]?[0-9]+)?$'
    limits: *quantities
    claims: {type: array}
environment:
  description: Variables by name. Null removes one.
  type: object
  additionalProperties: {type: [string, number, boolean, "null"]}
hosts:
  description: Each takes the routes of the default host at its position, or of the last.
  type: array
  minItems: 1
  uniqueItems: true
  items: {type: string, minLength: 1}
claim:
  type: object
  additionalProperties: false
  required: [size]
  properties:
    # A small number is a size whose unit was forgotten.
    size: {type: [string, integer], pattern: *quantity, minimum: 65536}
    storageClass: {type: string}
file:
  type: [string, number, boolean, object]
  additionalProperties: false
  required: [base64]
  properties: {base64: {type: string}}
overrides:
  description: Fields to lay over an object, by its kind in lower case and its name without a hash, such as deployment/web.
  type: object
  additionalProperties: {type: object}
