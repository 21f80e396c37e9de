# `make image` builds the same image with no container engine: keep
# test/tools/image in step with this file.
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
# The image's Go may be older than go.mod asks for.
ENV GOTOOLCHAIN=auto
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
ARG VERSION=devel
RUN make bin/linux-$TARGETARCH/machinist VERSION="$VERSION"

FROM scratch
ARG TARGETARCH
ARG VERSION=devel
LABEL org.opencontainers.image.title=machinist org.opencontainers.image.version=$VERSION
COPY --from=build /src/bin/linux-$TARGETARCH/machinist /machinist
USER 65532:65532
ENTRYPOINT ["/machinist"]
