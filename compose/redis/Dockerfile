ARG DEBIAN=debian:trixie-slim
FROM ${DEBIAN}

ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends redis-server \
    && rm -rf /var/lib/apt/lists/*

USER redis
EXPOSE 6379
# It keeps nothing on disk, so a restart empties it.
CMD ["redis-server", "--save", "", "--appendonly", "no", "--protected-mode", "no"]
