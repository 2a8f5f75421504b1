# An image that runs `msvdtr-tf serve` on the CPU. docs/server.md shows how to use it.
FROM python:3.11-slim-bookworm

RUN --mount=target=/source,readwrite \
    pip install --no-cache-dir -c /source/constraints.txt "/source[serve]"

# Downloaded models go under /cache. Mount a volume there to keep them.
RUN useradd --create-home --uid 1000 msvdtr && install --directory --owner msvdtr /cache
USER msvdtr
ENV HF_HOME=/cache/huggingface MSVDTR_CACHE=/cache/msvdtr-tf

EXPOSE 8000
HEALTHCHECK --start-period=10m CMD ["python", "-c", \
    "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/healthz')"]
ENTRYPOINT ["msvdtr-tf", "serve", "--host", "0.0.0.0"]
