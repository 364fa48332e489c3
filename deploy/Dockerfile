# From the project's root: docker build -f deploy/Dockerfile -t konsort:0.1.0 .
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo install --locked --path host/cli --root /image
# The image has the binary, the libraries that it links, and the authorities for registries and HTTP grants.
RUN ldd /image/bin/konsort | grep -o '/[^ ]*' | xargs cp --parents --dereference --target-directory=/image \
    /etc/ssl/certs/ca-certificates.crt

FROM scratch
COPY --from=build /image /
USER 65532:65532
ENTRYPOINT ["/bin/konsort"]
