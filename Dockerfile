FROM python:3.15-slim-bookworm AS build
COPY . /source
RUN python -m venv /opt/tidings \
    && /opt/tidings/bin/pip install --no-cache-dir -c /source/constraints.txt '/source[cluster,code,documents,github,parquet,search]'

FROM python:3.15-slim-bookworm
RUN apt-get update \
    && apt-get install -y --no-install-recommends git openssh-client subversion tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --system --create-home tidings \
    && install -d -o tidings -m 700 /data
COPY --from=build /opt/tidings /opt/tidings
ENV PATH=/opt/tidings/bin:$PATH TIDINGS_DATA=/data TIDINGS_HOST=0.0.0.0
USER tidings
VOLUME /data
EXPOSE 8080
# tini collects the programs that a stopped job leaves behind.
ENTRYPOINT ["tini", "--", "tidings"]
CMD ["up"]
