# From the repository's root:
#   docker build -f examples/consumer/Dockerfile -t IMAGE .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY . .
ARG TARGETOS TARGETARCH
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -ldflags=-s -o /image/consumer ./examples/consumer
# The other two programs of resource-consumer's image.
RUN mkdir -p /image/consume-cpu /image/usr/bin \
 && ln -s /consumer /image/consume-cpu/consume-cpu \
 && ln -s /consumer /image/usr/bin/stress

FROM scratch
COPY --from=build /image /
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["/consumer"]
