VERSION ?= $(shell sed -n 's/^appVersion: //p' charts/dedup-operator/Chart.yaml)
IMAGE ?= dedup:$(VERSION)
CONTAINER_TOOL ?= docker
CA_ROOTS ?= /etc/ssl/certs/ca-certificates.crt
PACKAGES ?= ./...
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
FUZZTIME ?= 30s
KEYS ?= 100000000
OLDEST_KUBERNETES = 1.31.4

BIN = bin
MAX_MIB = 55
TEST_TAGS = e2e,integration,kafka,release,soak
INTEGRATION_PACKAGES = $(sort $(dir $(shell grep -rl '^//go:build.*integration' ./api ./controllers ./engine ./hack)))

# These tests need the last release's commit, which a shallow clone lacks.
UPGRADE = TheRelease

# hack/go adds the flags and build tags that all builds share.
GO_BUILD = hack/go build -ldflags '-s -w -X main.version=$(VERSION)'
GO_TEST = assets=$$(hack/tool envtest) && KUBEBUILDER_ASSETS=$$assets hack/go test -timeout 30m $(if $(RACE),-race)

.PHONY: build $(BIN)/dedup $(BIN)/dedup-operator $(BIN)/kubectl-dedup size demo test test-oldest-kubernetes test-integration faults soak upgrade bench \
	bench-billion bench-windows fuzz e2e e2e-kafka lint generate image rootfs release clean help

build: $(BIN)/dedup $(BIN)/dedup-operator $(BIN)/kubectl-dedup ## Build the engine, the operator and the kubectl plugin into bin/.

$(BIN)/dedup:
	$(GO_BUILD) -o $@ ./engine/cmd/dedup

$(BIN)/dedup-operator:
	$(GO_BUILD) -o $@ ./controllers/cmd/dedup-operator

# nobuckets leaves out the SDKs of the object stores. Only a few packages are compiled again for it.
$(BIN)/kubectl-dedup:
	$(GO_BUILD) -tags nobuckets -o $@ ./engine/cmd/kubectl-dedup

size: $(BIN)/dedup ## Fail if bin/dedup has grown over its size limit.
	@bytes=$$(wc -c <$<) && echo "$< is $$((bytes >> 20)) MiB, and the limit is $(MAX_MIB) MiB" && [ $$bytes -le $$(($(MAX_MIB) << 20)) ]

demo: bin/dedup ## Show a meter catching resent records across a restart, and then its ledger.
	hack/go run ./hack/demo bin/dedup

test: ## Run the tests that need only Go and a Kubernetes API server. RACE=1 adds the race detector.
	$(GO_TEST) $(PACKAGES)

test-oldest-kubernetes: ## Run the controller's tests on the oldest Kubernetes version that is supported.
	KUBEBUILDER_ASSETS= KUBERNETES_VERSION=$(OLDEST_KUBERNETES) $(MAKE) test PACKAGES='-count=1 ./controllers'

test-integration: ## Run the tests that need other programs, such as helm, DuckDB, Chromium and the object stores.
	$(GO_TEST) -tags integration $(INTEGRATION_PACKAGES)

faults: ## Briefly test a real meter with power loss, a full disk and overload. Needs Linux and root.
	hack/go test -tags soak -count=1 -v -skip $(UPGRADE) ./hack/soak

soak: upgrade ## Run the upgrade tests, and the store, Parquet and fault tests at full length.
	hack/go test -tags integration -count=1 -timeout 1h ./engine/store ./engine/internal/format/parquet -long
	hack/go test -tags soak -count=1 -v -timeout 1h -skip $(UPGRADE) ./hack/soak -long

upgrade: bin/dedup ## Build the last release from Git, upgrade the operator, an HTTP meter and a Kafka group from it, and run it as a control.
	hack/last-release dedup
	hack/go test -tags soak,kafka -count=1 -v -p 1 -timeout 30m -run $(UPGRADE) ./hack/compat ./hack/soak ./hack/kafka

bench: bin/dedup ## Measure the engine beside DuckDB, awk, Redis, Kafka Streams and a plain Kafka copy. BENCH=-h lists the options.
	hack/go run ./hack/bench $(BENCH)

bench-billion: bin/dedup ## Measure the store and a Kafka takeover with a billion keys. It takes hours, and needs 55 GB of disk.
	hack/go run ./hack/bench -only scale,confined,kafka-scale -keys 1000000000 $(BENCH)

bench-windows: ## Store KEYS keys in each of five windows on a fake clock, to show that the file stops growing.
	hack/go test ./engine/store -run - -bench FiveWindows -benchtime 1x -timeout 0 -keys $(KEYS)

fuzz: ## Run each fuzz target for FUZZTIME.
	hack/fuzz $(FUZZTIME) $(PACKAGES)

e2e: ## Run the end-to-end tests on a temporary one-node cluster, or on the kind cluster KIND_CLUSTER.
	hack/e2e/run

e2e-kafka: bin/dedup ## Test exactly-once on real Kafka brokers, with a million records. SHORT=1 sends fewer.
	hack/go test -tags kafka -count=1 -v -parallel 5 -timeout 1h -skip $(UPGRADE) $(if $(SHORT),-short) ./hack/kafka

# Each clone has its own lint cache: a shared one reports the other clone's paths, which no
# exclusion matches. GOGC trades the linter's memory for CPU time.
lint: ## Check the code, the chart, the workflows, the Go API against the last release's, and the generated files.
	hack/go exec hack/generate --check
	go mod tidy -diff
	hack/go vet ./...
	hack/go vet -tags $(TEST_TAGS) ./...
	hack/go -C hack/tools test -vet=all ./goapi
	hack/go -C hack/tools run ./goapi check ../.. ../compat/testdata/go-api.txt
	lint=$$(hack/tool golangci-lint) && GOLANGCI_LINT_CACHE="$(CURDIR)/bin/lint-cache" GOGC=400 GOMEMLIMIT=6GiB \
		hack/go exec -tags $(TEST_TAGS) "$$lint" run
	helm=$$(hack/tool helm) && "$$helm" lint --strict charts/dedup-operator
	actionlint=$$(hack/tool actionlint) && "$$actionlint" .github/workflows/*.yaml

generate: ## Rewrite the generated code, manifests and reference pages.
	hack/go exec hack/generate

image: ## Build the container image IMAGE.
	$(CONTAINER_TOOL) build -t $(IMAGE) .

# The image's files. The Dockerfile's first stage runs this target.
rootfs: $(BIN)/dedup $(BIN)/dedup-operator
	install -d -m 755 $(BIN)/rootfs/etc $(BIN)/rootfs/etc/ssl $(BIN)/rootfs/etc/ssl/certs
	install -d -m 1777 $(BIN)/rootfs/tmp
	install -m 644 $(CA_ROOTS) $(BIN)/rootfs/etc/ssl/certs/ca-certificates.crt
	install -m 755 $(BIN)/dedup $(BIN)/dedup-operator $(BIN)/rootfs

release: ## Write a release for PLATFORMS into dist/, and check it. It publishes nothing. Needs Linux and buildah.
	hack/release $(VERSION) $(PLATFORMS)
	hack/go test -tags release -count=1 ./hack -run TestRelease -version $(VERSION) -platforms '$(PLATFORMS)'

clean: ## Remove what was built and installed.
	rm -rf bin dist

help: ## List these targets.
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "%-23s %s\n", $$1, $$2 }' Makefile
