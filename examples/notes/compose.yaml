# A Django application, as it is written for Docker alone.
x-app: &app
  build: app
  environment:
    DATABASE_HOST: db
    DATABASE_PASSWORD: ${DATABASE_PASSWORD:-example}
    REDIS_URL: redis://cache:6379

services:
  proxy:
    image: nginx:1.22
    ports: ["${PORT:-8080}:80"]
    volumes:
      - ./nginx.conf:/etc/nginx/conf.d/default.conf:ro
      - static:/srv/static:ro
    depends_on:
      web: {condition: service_healthy}

  web:
    <<: *app
    healthcheck:
      test: [CMD, curl, -fs, "http://localhost:8000/"]
      interval: 5s
      start_period: 3m
    depends_on: &after-migration
      migrate: {condition: service_completed_successfully}
      cache: {condition: service_started}

  worker:
    <<: *app
    command: python worker.py
    init: true
    depends_on: *after-migration

  migrate:
    <<: *app
    command: sh -c "python manage.py migrate && python manage.py collectstatic --noinput"
    volumes: ["static:/app/collected"]
    depends_on:
      db: {condition: service_healthy}

  db:
    image: postgres:15
    environment:
      POSTGRES_PASSWORD: ${DATABASE_PASSWORD:-example}
    volumes:
      - data:/var/lib/postgresql/data
      - ./init.sql:/docker-entrypoint-initdb.d/init.sql:ro
    healthcheck:
      test: pg_isready -h 127.0.0.1
      interval: 5s
      start_period: 3m

  cache:
    image: redis:7.0

volumes:
  data:
  static:
