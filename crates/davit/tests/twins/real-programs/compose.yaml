# Django behind nginx, on PostgreSQL and Redis, after a migration.
x-davit: {binds: carry}

x-django: &django
  image: python:3.11
  working_dir: /app
  volumes: ["./shop.py:/app/shop.py:ro"]
  environment: {DB_HOST: shop_db, CACHE_URL: "redis://cache:6379"}
  secrets: [password]
  x-silent: true

services:
  shop_db:
    image: postgres:15
    environment: {POSTGRES_PASSWORD_FILE: /run/secrets/password}
    secrets: [password]
    volumes: ["data:/var/lib/postgresql/data"]
    healthcheck: {test: pg_isready -h 127.0.0.1, interval: 2s, retries: 100}
    x-silent: true
  cache:
    image: redis:7.0
    x-silent: true
  migrate:
    <<: *django
    command: [python, shop.py, migrate]
    depends_on: {shop_db: {condition: service_healthy}}
  web:
    <<: *django
    command: [gunicorn, --bind, ":8000", "shop:application"]
    expose: ["8000"]
    depends_on:
      migrate: {condition: service_completed_successfully}
      cache: {condition: service_started}
  proxy:
    image: nginx:1.22
    configs: [{source: site, target: /etc/nginx/conf.d/default.conf}]
    depends_on: [web]
    x-silent: true
  visitor:
    image: ${IMAGES}/probe
    depends_on: [proxy]
    command:
      - |
        see tables patiently fetch proxy/tables
        see cache patiently fetch proxy/cache

volumes: {data: }
secrets:
  password: {file: password.txt}
configs:
  site:
    content: |
      server { listen 80; location / { proxy_pass http://web:8000; } }
