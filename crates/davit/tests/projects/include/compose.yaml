include:
  - sub/compose.yaml
  - {path: [other/a.yaml, other/b.yaml], env_file: other/vars.env, project_directory: other/dir}
services:
  web: {image: web, depends_on: [db, other]}
  db: {environment: {EXTRA: "1"}}
  heir: {extends: db}
