# A product catalogue: nginx in front of PostgREST, on a Postgres that a migration prepares.
name: shop

services:
  proxy:
    image: nginx:1.27-alpine
    ports: ["8080:80"]
    depends_on: [api]
    volumes: ["./nginx.conf:/etc/nginx/conf.d/default.conf:ro"]
    healthcheck:
      test: wget -qO /dev/null http://127.0.0.1/health
      interval: 5s

  api:
    image: postgrest/postgrest:v12.2.3
    # Gives the name a lasting address, which nginx looks up only once.
    expose: ["3000"]
    environment:
      PGRST_DB_URI: postgres://shop:${DB_PASSWORD:?}@shop_db:5432/shop
      PGRST_DB_ANON_ROLE: visitor
    depends_on:
      migrate: {condition: service_completed_successfully}
    deploy:
      replicas: 2
      update_config: {order: start-first}
      resources:
        reservations: {cpus: "0.1", memory: 64M}
        limits: {memory: 256M}

  migrate:
    image: postgres:17.2-alpine
    command: [sh, -c, 'PGPASSWORD=$$(cat /run/secrets/db_password) psql -v ON_ERROR_STOP=1 -f /db/schema.sql']
    environment: {PGHOST: shop_db, PGUSER: shop}
    secrets: [db_password]
    volumes: ["./db:/db:ro"]
    depends_on:
      shop_db: {condition: service_healthy}

  shop_db:
    image: postgres:17.2-alpine
    environment:
      POSTGRES_USER: shop
      POSTGRES_PASSWORD_FILE: /run/secrets/db_password
    secrets: [db_password]
    volumes: ["data:/var/lib/postgresql/data"]
    healthcheck:
      test: pg_isready -h 127.0.0.1 -U shop
      interval: 5s

volumes:
  data:
    labels:
      davit.size: 5Gi

secrets:
  db_password:
    environment: DB_PASSWORD

x-davit:
  binds: carry
