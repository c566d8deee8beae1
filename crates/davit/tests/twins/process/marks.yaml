lasting:
  Variables that start with `KUBERNETES_` are set: [plain/find KUBERNETES_SERVICE_HOST]
  "`ulimits` have no effect": [limited/open over 321 files]
