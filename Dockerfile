# An image that runs `msvdtr-tf serve` on the CPU. docs/server.md shows how to use it.
FROM python:3.11-slim-bookworm

RUN --mount=target=/source,readwrite \
    pip install --no-cache-dir -c /source/constraints.txt "/source[serve]"

# Downloaded models go under /cache. Mount a volume there to keep them.
RUN useradd --create-home --uid 1000 msvdtr && install --directory --owner msvdtr /cache
USER msvdtr
ENV HF_HOME=/cache/huggingface KERAS_HOME=/cache/keras MSVDTR_CACHE=/cache/msvdtr-tf

EXPOSE 8000
# The check reads the port from the command line of the container's first process.
HEALTHCHECK --start-period=10m CMD ["python", "-c", "import http.client, re; \
    ports = re.findall('--port.([0-9]+)', open('/proc/1/cmdline').read()) or [8000]; \
    server = http.client.HTTPConnection('127.0.0.1', int(ports[-1])); \
    server.request('GET', '/healthz'); assert server.getresponse().status == 200"]
ENTRYPOINT ["msvdtr-tf", "serve", "--host", "0.0.0.0"]
