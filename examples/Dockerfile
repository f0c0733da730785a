# From the repository's root:
#   docker buildx build --platform=linux/amd64,linux/arm64 -f examples/Dockerfile --build-arg NAME=webhook -t IMAGE --push .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG NAME TARGETOS TARGETARCH
# ENTRYPOINT cannot read an argument, hence the link. /pod_nanny is the command in addon-resizer's manifests.
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -ldflags=-s -o /out/ "./examples/${NAME:?set --build-arg NAME}" \
 && ln -s "$NAME" /out/entrypoint \
 && if [ "$NAME" = nanny ]; then ln -s nanny /out/pod_nanny; fi

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/ /
USER 65532:65532
ENTRYPOINT ["/entrypoint"]
