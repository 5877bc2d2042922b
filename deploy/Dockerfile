# One image for the command line, Prefect's server and worker, and Dask's scheduler and workers.
#
#   docker build -f deploy/Dockerfile -t vladdask:0.1.0 .
#
# Add --build-arg EXTRAS='[deep]' for the pretrained backbones.
FROM python:3.11-slim-bookworm

ARG EXTRAS=""
COPY . /opt/vladdask
# The lock file serves as constraints, so that the test tools in it stay out of the image.
# hadolint ignore=DL3013
RUN pip install --no-cache-dir --constraint /opt/vladdask/requirements.lock "/opt/vladdask${EXTRAS}" \
    && useradd --create-home --uid 10001 vladdask \
    && install --directory --owner vladdask --group vladdask /data /prefect

ENV DO_NOT_TRACK=1 \
    PREFECT_SERVER_ANALYTICS_ENABLED=false \
    PREFECT_SERVER_UI_STATIC_DIRECTORY=/tmp/prefect-ui \
    NUMBA_CACHE_DIR=/tmp/numba

USER 10001
WORKDIR /data
CMD ["vladdask", "--help"]
