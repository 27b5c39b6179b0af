# Serves the CTranslate2 export at /model, to clients with a key from /run/secrets/keys.
FROM python:3.11-slim AS build
COPY requirements-light.txt /source/
RUN python -m venv /opt/t2t && /opt/t2t/bin/pip install --no-cache-dir -r /source/requirements-light.txt
COPY setup.cfg pyproject.toml README.md /source/
COPY t2t_repro /source/t2t_repro
COPY bin /source/bin
COPY hparams /source/hparams
COPY problems /source/problems
RUN /opt/t2t/bin/pip install --no-cache-dir --no-deps /source

FROM python:3.11-slim
COPY --from=build /opt/t2t /opt/t2t
RUN useradd --uid 10001 --create-home t2t
USER 10001
EXPOSE 5000
ENTRYPOINT ["/opt/t2t/bin/t2t-server", "--output_dir=/model", "--host=0.0.0.0", "--api_key_file=/run/secrets/keys"]
