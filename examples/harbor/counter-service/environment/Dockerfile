FROM python:3.13-slim
WORKDIR /app
COPY counter server.py /opt/counter/
ENV PATH=/opt/counter:$PATH
