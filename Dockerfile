# assay on PyTorch's own image. For another torch, or your training image:
#   docker build --build-arg BASE=pytorch/pytorch:2.10.0-cuda12.8-cudnn9-runtime --tag assay .
ARG BASE=pytorch/pytorch:2.11.0-cuda13.0-cudnn9-runtime

FROM ${BASE} AS base
# Since 2.10, the image's Python is Ubuntu's, which refuses pip without this.
ENV PIP_BREAK_SYSTEM_PACKAGES=1 PIP_NO_CACHE_DIR=1
# The Python suites need libpython, and torch.compile needs a compiler and Python's headers.
# The base image's release decides the versions.
# hadolint ignore=DL3008
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends g++ python3-dev \
    && rm -rf /var/lib/apt/lists/*

FROM base AS build
# hadolint ignore=DL3008
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends cmake make \
    && rm -rf /var/lib/apt/lists/*
WORKDIR /source
COPY . .
RUN make wheel DIST=/dist

FROM base
RUN --mount=type=bind,from=build,source=/dist,target=/dist \
    python3 -m pip install /dist/torch_assay-*.whl lightning==2.6.6 \
    && ln -s "$(python3 -c 'import torch_assay; print(torch_assay.__path__[0])')" /opt/assay
WORKDIR /reports
CMD ["assay", "run"]
