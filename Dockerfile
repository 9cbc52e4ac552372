# The lake with PostgreSQL, Ray and Dagster's Kubernetes launcher. docs/team.md says how to run it.
FROM python:3.11-slim

COPY . /src
RUN pip install --no-cache-dir --constraint /src/constraints.txt '/src[postgres,ray]' dagster-k8s && rm -r /src
# This compiles the stages, which every run's container would otherwise do anew.
RUN lake init /tmp/first && rm -r /tmp/first

RUN useradd --create-home --uid 1000 lake && install -d -o lake /lake \
    && find /usr/local/lib -path '*/lake_core/*' -name __pycache__ -exec chown -R lake {} +
USER lake
WORKDIR /lake
ENV LAKE_HOME=/lake DAGSTER_DISABLE_TELEMETRY=1 HF_HUB_DISABLE_TELEMETRY=1
CMD ["lake", "status"]
