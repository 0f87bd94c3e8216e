FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH
RUN GOOS=$TARGETOS GOARCH=$TARGETARCH make rootfs

FROM scratch
COPY --from=build /src/bin/rootfs/ /
USER 65532:65532
ENTRYPOINT ["/dedup"]
