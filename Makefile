GO_TEST = cd tests && go test -count=1

.PHONY: build quick test lint

build:
	cargo build --release --locked

# The parts of a release, and their variables: see docs/releasing.md.
.PHONY: image archive bundle dist publish rehearse
image:
	deploy/release/image.sh
archive:
	deploy/release/archive.sh
bundle:
	deploy/release/dist.sh
dist: archive
	deploy/release/dist.sh
publish:
	deploy/release/publish.sh
rehearse:
	$(GO_TEST) -tags release -timeout 30m -v ./release

# A build that takes less CPU: see docs/releasing.md.
.PHONY: pgo
pgo:
	deploy/pgo.sh

# The unit tests and the simulation. They need only Rust.
quick:
	cargo test --locked --lib --quiet

test: build
	cargo test --locked
	@# Outside the tests' timeout, since a program may have to be built from source.
	go run -C tests ./cmd/which kube-apiserver kube-controller-manager kubectl helm helm4 prometheus
	$(GO_TEST) -p 1 -timeout 15m ./...

lint:
	cargo fmt --check
	cargo clippy --locked --all-targets --all-features -- -D warnings
	cargo deny --locked check licenses bans sources
	cd tests/fuzz/.crate && cargo fmt --check && cargo clippy --locked -- -D warnings
	test -z "$$(gofmt -l tests | tee /dev/stderr)"
	cd tests && go vet -tags e2e,release,soak ./...
	git ls-files '*.sh' '.ci/*' | xargs shellcheck
	"$$(go run -C tests ./cmd/which actionlint)"
	"$$(go run -C tests ./cmd/which helm)" lint --strict helm --set image.repository=restatus

.PHONY: fuzz
FUZZ_SECONDS = 60
fuzz:
	for target in paths protobuf selectors watch_frames; do \
	  cargo +nightly fuzz run --fuzz-dir tests/fuzz/.crate $$target -- \
	    -dict=tests/fuzz/words.dict -max_total_time=$(FUZZ_SECONDS) || exit; \
	done

# Real pods, in the cluster that you name: see tests/e2e/doc.go.
.PHONY: e2e
e2e: build
	cargo build --locked --example kube-rs
	cd tests && go run -tags e2e ./e2e/prepare
	$(GO_TEST) -tags e2e -p 1 -timeout 20m -v $(if $(E2E_NO_UPGRADE),-skip Upgrade) -exec '$(E2E_EXEC)' ./e2e ./clients

# Real controllers under load. ARGS passes flags to figures and bench; ARGS=-help lists them.
.PHONY: demo figures bench soak
demo figures: build
	@cd tests && go run ./cmd/$@ $(ARGS)

# The benchmark measures the static program of the image, unless TEST_BINARY names another.
BENCH = deploy/release/image-files.sh && program=$$(echo "$$PWD"/target/bench/files/*/restatus) && \
	cd tests && TEST_BINARY=$${TEST_BINARY:-$$program} go run ./cmd/bench
bench soak: export IMAGES = target/bench
bench:
	@$(BENCH) $(ARGS)

# Operators that are not ours, direct and through restatus: see docs/results.md.
.PHONY: operators
operators: build
	@cd tests/operators && go test . >&2 && go run . $(ARGS)

soak: build
	$(GO_TEST) -tags soak -timeout 60m -v -run Soak ./history ./proxy
	$(BENCH) -rows long -check -out target/soak

.PHONY: manifests
manifests: export HELM ?= $(shell go run -C tests ./cmd/which helm)
manifests:
	deploy/generate.sh > deploy/restatus.yaml.new
	mv deploy/restatus.yaml.new deploy/restatus.yaml
	deploy/monitoring/generate.sh > deploy/monitoring/monitoring.yaml.new
	mv deploy/monitoring/monitoring.yaml.new deploy/monitoring/monitoring.yaml

.PHONY: alerts
alerts:
	@command -v promtool >/dev/null || { echo 'promtool is missing: it comes with Prometheus (apt-get install prometheus)' >&2; exit 1; }
	promtool test rules tests/monitoring/testdata/alerts_test.yaml
