# From the repository's root:
#   docker build -f examples/consumer/Dockerfile -t IMAGE .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY . .
ARG TARGETOS TARGETARCH
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -ldflags=-s -o /consumer ./examples/consumer

FROM scratch
COPY --from=build /consumer /consumer
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["/consumer"]
