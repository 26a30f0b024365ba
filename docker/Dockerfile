# Three images, from the repository's root:
#   docker build -f docker/Dockerfile --target cpu|gpu|trainer .
ARG BASE=python:3.11-slim-bookworm

FROM ${BASE} AS runtime
RUN useradd --uid 10001 --no-create-home --home-dir /data hypernext && install -d -o hypernext -g hypernext /data
ENV PATH=/opt/hypernext/bin:$PATH PYTHONUNBUFFERED=1 HYPERNEXT_HOST=0.0.0.0
USER 10001
WORKDIR /data
VOLUME /data
ENTRYPOINT ["hypernext"]

FROM runtime AS server
COPY docker/ready.py /opt/ready.py
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=3m CMD ["python", "/opt/ready.py"]
CMD ["serve", "/data"]

FROM ${BASE} AS source
# For example, PyTorch's index of CPU builds, which makes the trainer several GB smaller.
ARG PIP_EXTRA_INDEX_URL
ENV PIP_NO_CACHE_DIR=1 PIP_EXTRA_INDEX_URL=${PIP_EXTRA_INDEX_URL}
RUN python3 -m venv /opt/hypernext
WORKDIR /source
COPY . .

FROM source AS cpu-packages
RUN /opt/hypernext/bin/pip install -c constraints.txt ".[cpu]"

FROM source AS gpu-packages
RUN /opt/hypernext/bin/pip install -c constraints.txt ".[gpu]"

FROM source AS trainer-packages
RUN /opt/hypernext/bin/pip install -c constraints.txt ".[cpu,train]"

# Compiled kernels are kept with the data, so that a new container need not compile them again. Each image has a folder
# of its own, since Numba knows a source file by its time, and two images would keep overwriting each other's.
FROM runtime AS trainer
ENV NUMBA_CACHE_DIR=/data/.compiled/trainer
COPY --from=trainer-packages /opt/hypernext /opt/hypernext
HEALTHCHECK --interval=5m --timeout=30s --start-period=1h CMD ["hypernext", "models", "list", "/data"]
CMD ["retrain", "/data", "--every", "24h"]

# CUDA and cuDNN come as wheels, and the driver from the host. Without a card this image refuses to start.
FROM server AS gpu
ENV NUMBA_CACHE_DIR=/data/.compiled/gpu
COPY --from=gpu-packages /opt/hypernext /opt/hypernext
ENV HYPERNEXT_DEVICE=cuda NVIDIA_DRIVER_CAPABILITIES=compute,utility

FROM server AS cpu
ENV NUMBA_CACHE_DIR=/data/.compiled/cpu
COPY --from=cpu-packages /opt/hypernext /opt/hypernext
