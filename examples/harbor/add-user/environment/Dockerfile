FROM python:3.13-slim
WORKDIR /app
RUN mkdir -p /srv/releases
