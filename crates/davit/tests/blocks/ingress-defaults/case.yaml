render: ingress
use: site
blocks:
  site:
    name: site
    rules_path:
      - {path: /, service: web, port: 80}
