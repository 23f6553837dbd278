# The server and PostgreSQL. Put the variables in a file named .env beside this one.
name: kernelwatch
services:
  server:
    build:
      context: ../..
      dockerfile: docs/deploy/Containerfile
    environment:
      KERNELWATCH_DATABASE: postgres://kernelwatch:${POSTGRES_PASSWORD:?put a password of letters and digits in .env}@database/kernelwatch
      KERNELWATCH_PUBLIC_URL: ${KERNELWATCH_PUBLIC_URL:-http://127.0.0.1:8080}
    env_file: .env
    ports:
      - 127.0.0.1:8080:8080
    depends_on:
      database:
        condition: service_healthy
    stop_grace_period: 30s
    restart: unless-stopped
  database:
    image: docker.io/library/postgres:17
    environment:
      POSTGRES_USER: kernelwatch
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=kernelwatch]
      interval: 2s
      retries: 30
    restart: unless-stopped
volumes:
  database:
