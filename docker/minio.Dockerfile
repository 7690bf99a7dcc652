# MinIO for the compose demo, from conda-forge's packages: MinIO itself no longer publishes images.
ARG PYTHON_IMAGE=python:3.11-slim-bookworm

FROM ${PYTHON_IMAGE} AS packages
ARG PIP_INDEX_URL
ARG CONDA_CHANNEL=conda-forge
RUN python3 -m venv /opt/installer && /opt/installer/bin/pip install --quiet --no-cache-dir 'py-rattler>=0.28,<0.29'
COPY pairun/runtimes/rattler_create.py /opt/installer/
RUN /opt/installer/bin/python /opt/installer/rattler_create.py /opt/minio "$CONDA_CHANNEL" minio-server minio-client


FROM ${PYTHON_IMAGE}
COPY --from=packages /opt/minio /opt/minio
ENV PATH=/opt/minio/bin:$PATH
ENTRYPOINT ["minio"]
