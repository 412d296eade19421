GO_TEST = cd tests && go test -count=1

.PHONY: build test lint

build:
	cargo build --release --locked

test: build
	cargo test --locked
	cargo build --locked --features test-without-guards
	$(GO_TEST) -p 1 -timeout 15m ./...

lint:
	cargo fmt --check
	cargo clippy --locked --all-targets --all-features -- -D warnings
	test -z "$$(gofmt -l tests | tee /dev/stderr)"
	cd tests && go vet -tags e2e,soak ./...
	shellcheck .ci/run

# Real pods, in the cluster that you name: see tests/e2e/doc.go.
.PHONY: e2e
e2e: build
	cargo build --locked --example kube-rs
	cd tests && go run -tags e2e ./e2e/prepare
	$(GO_TEST) -tags e2e -p 1 -timeout 15m -v -exec '$(E2E_EXEC)' ./e2e ./clients
