FROM python:3.13-slim
WORKDIR /app
RUN echo 'debug = true' > settings.ini
