FROM python:3.13-slim
WORKDIR /app
RUN printf 'ERROR disk\nINFO no ERROR since\n' > app.log
