# A disposable Redis on the host's loopback, for examples/leaky. Works with Compose 1.29 and v2.
#
#   docker compose -f compose/redis.yaml up -d --build
#
# Where no registry answers, set DEBIAN to the image that `docker images cleanstage-base` lists.
services:
  redis:
    build:
      context: redis
      args:
        DEBIAN: ${DEBIAN:-debian:trixie-slim}
    image: cleanstage-redis
    ports:
      - "127.0.0.1:${REDIS_PORT:-6379}:6379"
    healthcheck:
      test: ["CMD", "redis-cli", "ping"]
      interval: 1s
