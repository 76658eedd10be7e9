# docs/platforms.md says how to build and run this.
FROM debian:trixie-slim

# Outside root's home, so that `docker run --user` can start the Python that uv fetches.
ENV UV_PYTHON_INSTALL_DIR=/opt/python
COPY . /opt/flowbid
RUN PIP_NO_CACHE_DIR=1 bash /opt/flowbid/scripts/setup && rm -rf /var/lib/apt/lists/*

ENV PATH=/opt/flowbid/.venv/bin:$PATH
WORKDIR /work
ENTRYPOINT ["flowbid"]
