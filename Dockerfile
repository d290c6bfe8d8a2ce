# tests/e2e/operating/test_installed.py runs these steps in a clean Debian 12 root.
FROM debian:12 AS build
COPY . /src
RUN /src/dev package

FROM debian:12-slim
COPY --from=build /src/build/tandem_*.deb /tmp/
RUN apt-get update \
    && apt-get install -y --no-install-recommends /tmp/tandem_*.deb postgresql-client ca-certificates \
    && rm -rf /var/lib/apt/lists/* /tmp/tandem_*.deb
USER tandem
WORKDIR /var/lib/tandem
VOLUME /var/lib/tandem
EXPOSE 7809 7810
ENTRYPOINT ["tandem"]
CMD ["run", "-c", "/etc/tandem/tandem.toml", "--state-dir", "/var/lib/tandem/state"]
