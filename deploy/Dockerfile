# From the repository's root: docker build -f deploy/Dockerfile -t parley .
FROM python:3.11-slim AS build
# `cpu`, or a CUDA build such as `cu130`.
ARG TORCH=cpu
ARG EXTRAS=postgres
RUN pip install --no-cache-dir uv && python -m venv /opt/parley
WORKDIR /source
COPY . .
RUN uv pip install --python /opt/parley/bin/python --no-cache --compile-bytecode \
    --torch-backend "$TORCH" --constraints constraints.txt ".[$EXTRAS]"

FROM python:3.11-slim
RUN useradd --uid 10001 --create-home --home-dir /var/lib/parley parley
COPY --from=build /opt/parley /opt/parley
ENV PATH=/opt/parley/bin:$PATH
USER parley
# Holds data/, config.toml if there is one, and the downloaded models.
WORKDIR /var/lib/parley
VOLUME /var/lib/parley
HEALTHCHECK --start-period=10m CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:9750/health')"]
ENTRYPOINT ["parley"]
CMD ["run"]
