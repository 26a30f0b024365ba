# docker compose up                       trains on the sample and serves it at http://127.0.0.1:8000
# EVENTS=events.csv docker compose up     the same for a file in ./input
# docker compose --profile gpu up         serves on a GPU instead
name: hypernext

x-hypernext: &hypernext
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging: { driver: local }
  volumes: ["data:/data"]
  environment: &environment
    HYPERNEXT_REDIS: redis://redis:6379

x-trainer: &trainer
  <<: *hypernext
  build: { context: ., dockerfile: docker/Dockerfile, target: trainer }

x-server: &server
  <<: *hypernext
  restart: unless-stopped
  stop_grace_period: 30s
  depends_on:
    train: { condition: service_completed_successfully }
  # The port is published on loopback alone, unless PUBLISH_ON names another address. Setting that variable
  # also withdraws the permission to run without a key.
  ports: ["${PUBLISH_ON:-127.0.0.1}:${PORT:-8000}:8000"]
  command: serve /data --allow-no-key ${PUBLISH_ON:+--no-allow-no-key}
  environment:
    <<: *environment
    HYPERNEXT_API_KEY: ${HYPERNEXT_API_KEY:-}
    HYPERNEXT_WORKERS: ${HYPERNEXT_WORKERS:-1}
    HYPERNEXT_USER_TTL: ${HYPERNEXT_USER_TTL:-365d}
    HYPERNEXT_ARCHIVE_RETENTION: ${HYPERNEXT_ARCHIVE_RETENTION:-}

services:
  redis:
    image: redis:7.2-alpine
    # An event is acknowledged only once it is on disk, and no key is ever evicted.
    command: redis-server --appendonly yes --appendfsync always --save "" --maxmemory-policy noeviction
    restart: unless-stopped
    logging: { driver: local }
    volumes: ["redis:/data"]
    healthcheck:
      test: ["CMD-SHELL", "redis-cli ping | grep -q PONG"]
      interval: 5s
      start_period: 5m

  # Trains nothing if the input and the options are those of the last start.
  train:
    <<: *trainer
    command: up ${EVENTS:+"/input/$EVENTS"} ${ITEMS:+--items "/input/$ITEMS"} --data /data --no-serve ${OPTIONS:-}
    volumes: ["data:/data", "${INPUT:-./input}:/input:ro"]
    healthcheck: { disable: true }
    depends_on:
      redis: { condition: service_healthy }

  serve:
    <<: *server
    # The empty profile is the one in force when no other is chosen.
    profiles: ["", cpu]
    build: { context: ., dockerfile: docker/Dockerfile, target: cpu }

  serve-gpu:
    <<: *server
    profiles: [gpu]
    build: { context: ., dockerfile: docker/Dockerfile, target: gpu }
    deploy:
      resources:
        reservations:
          devices: [{ driver: nvidia, count: 1, capabilities: [gpu] }]

  retrain:
    <<: *trainer
    command: retrain /data --every ${RETRAIN_EVERY:-24h} --keep 5
    restart: unless-stopped
    depends_on:
      train: { condition: service_completed_successfully }

volumes:
  data:
  redis:
