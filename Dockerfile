FROM python:3.11.13-slim-bookworm

RUN --mount=type=bind,target=/source pip install --no-cache-dir /source

# A volume mounted at /records takes this owner, so that the simulator can write to it.
RUN useradd --uid 10001 topowatch && install --directory --owner topowatch /records
USER 10001
ENV PYTHONUNBUFFERED=1
EXPOSE 8000
ENTRYPOINT ["topowatch"]
CMD ["--help"]
