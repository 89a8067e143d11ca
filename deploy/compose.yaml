# A cluster on one machine. docs/cluster.md says how to start it.
name: tidings

x-tidings: &tidings
  build: ..
  restart: unless-stopped
  environment:
    TIDINGS_DATABASE: postgresql://tidings:${POSTGRES_PASSWORD:?}@postgres/tidings
    TIDINGS_REDIS: redis://redis/0
    TIDINGS_ES_INDEX: http://opensearch:9200/tidings
    TIDINGS_SECRET_KEY: ${TIDINGS_SECRET_KEY:?}
  depends_on:
    postgres: { condition: service_healthy }
    redis: { condition: service_started }

services:
  server:
    <<: *tidings
    ports: ["127.0.0.1:8080:8080"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8080/health')"]

  worker:
    <<: *tidings
    command: [worker, --jobs, "4"]
    deploy: { replicas: 2 }

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: tidings
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    volumes: ["store:/var/lib/postgresql/data"]
    shm_size: 256mb
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, tidings]
      interval: 2s
      retries: 30

  redis:
    image: valkey/valkey:8
    restart: unless-stopped
    command: [valkey-server, --save, ""] # losing it loses nothing

  # It has no sign-in, so no port of it is published.
  opensearch:
    image: opensearchproject/opensearch:3
    restart: unless-stopped
    environment:
      discovery.type: single-node
      DISABLE_SECURITY_PLUGIN: "true"
      DISABLE_INSTALL_DEMO_CONFIG: "true"
      OPENSEARCH_JAVA_OPTS: -Xms1g -Xmx1g
    volumes: ["index:/usr/share/opensearch/data"]

volumes:
  store:
  index:
