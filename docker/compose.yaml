# The demo job against MinIO, with one worker killed half-way:
#
#     docker compose -f docker/compose.yaml up
name: pairun-demo

x-minio-image: &minio-image ${MINIO_IMAGE:-pairun-minio:local}

services:
  minio:
    image: *minio-image
    build:
      context: ..
      dockerfile: docker/minio.Dockerfile
      args: [PYTHON_IMAGE, PIP_INDEX_URL, CONDA_CHANNEL]
    command: [server, /data, --console-address, ":9001"]
    environment:
      MINIO_ROOT_USER: &access-key ${MINIO_ROOT_USER:-pairun}
      MINIO_ROOT_PASSWORD: &secret-key ${MINIO_ROOT_PASSWORD:-pairun-demo}
      MINIO_UPDATE: "off"
    ports:
      - 127.0.0.1:${MINIO_PORT:-9000}:9000
      - 127.0.0.1:${MINIO_CONSOLE_PORT:-9001}:9001
    volumes:
      - buckets:/data
    healthcheck:
      test: [CMD, mc, ready, local]
      interval: 2s
      timeout: 10s
      retries: 30

  demo:
    image: pairun:local
    pull_policy: build
    build:
      context: ..
      dockerfile: docker/Dockerfile
      args: [PYTHON_IMAGE, PIP_INDEX_URL]
    command: [demo, --kill-worker]
    init: true
    environment:
      AWS_ENDPOINT_URL: http://minio:9000
      AWS_ACCESS_KEY_ID: *access-key
      AWS_SECRET_ACCESS_KEY: *secret-key
      PAIRUN_OSS: s3://
      PAIRUN_WAREHOUSE: s3://pairun-demo/warehouse
      PYTHONUNBUFFERED: "1"
      # Docker passes the proxy of its own settings on to containers, and a proxy cannot reach MinIO.
      no_proxy: minio
    volumes:
      - history:/home/pairun
    depends_on:
      minio:
        condition: service_healthy

  # A plain `up` returns only once every container has stopped, and fails only if a dependency does.
  finish:
    image: *minio-image
    entrypoint: [sh, -c, kill 1]
    pid: service:minio
    depends_on:
      demo:
        condition: service_completed_successfully

volumes:
  buckets:
  history:
