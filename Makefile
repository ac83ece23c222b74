VERSION    ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
PLATFORMS  ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64 windows/arm64
TOPOLOGIES ?= cluster sentinel pgbouncer serializable pgx
FUZZTIME   ?= 20s

# The linter on PATH if it is this version, or else one that is built into bin/.
LINTER_VERSION := 2.16.0
LINTER := $(or $(shell golangci-lint version 2>/dev/null | grep -qF ' $(LINTER_VERSION) ' && command -v golangci-lint),\
	$(CURDIR)/bin/lint-$(LINTER_VERSION)/golangci-lint)

GO_TEST := env DEBITONCE_TEST_STRICT=1 go test -count=1

.PHONY: help build run run-redis test test-topologies lint bench manybooks faults fuzz dist clean servers test-tools bin/withservers

help: ## List the targets; ARGS goes to the program that a target runs
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  %-16s %s\n", $$1, $$2 }' Makefile

build: ## Build bin/debitonce
	go build -ldflags '-X main.version=$(VERSION)' -o bin/debitonce ./cmd/debitonce

run: build ## Start the demo on the SQLite file demo.db
	@DEBITONCE_DB=demo.db bin/debitonce demo $(ARGS)

run-redis: build servers bin/withservers ## Start the demo on private PostgreSQL and Redis servers, removed at exit
	@DEBITONCE_TEST_POSTGRES= DEBITONCE_TEST_REDIS= bin/withservers \
		sh -c 'exec bin/debitonce demo --db "$$DEBITONCE_TEST_POSTGRES" --redis "$$DEBITONCE_TEST_REDIS" "$$@"' demo $(ARGS)

test: test-tools ## Run every test on SQLite, PostgreSQL and Redis, with the race detector
	bin/withservers scripts/each-module.sh $(GO_TEST) -timeout=20m -race ./... $(ARGS)

test-topologies: test-tools ## Run the tests on Redis Cluster, Sentinel, PgBouncer, SERIALIZABLE and pgx; TOPOLOGIES=citus uses an installed Citus
	@failed=; for topology in $(TOPOLOGIES); do \
		echo "== $$topology"; \
		bin/withservers -topology $$topology $(GO_TEST) -timeout=60m ./... $(ARGS) || failed="$$failed $$topology"; \
	done; [ -z "$$failed" ] || { echo "Failed on:$$failed"; exit 1; }

lint: $(LINTER) ## Run go vet and golangci-lint
	scripts/each-module.sh go vet ./...
	scripts/each-module.sh $(LINTER) run $(ARGS)

bench: servers ## Measure against a hand-written baseline and other libraries
	cd bench && go run . $(ARGS)

manybooks: build servers ## Measure one serve with 1,000 books, of which 20 are busy
	cd test && go run ./manybooks -binary ../bin/debitonce $(ARGS)

faults: servers ## Check the promises while servers crash and connections break; ARGS=-citus uses an installed Citus
	cd test && go run ./faults $(ARGS)

fuzz: ## Run each fuzz target for FUZZTIME
	scripts/fuzz.sh $(FUZZTIME)

dist: ## Build archives for Linux, macOS and Windows in dist/
	@scripts/install.sh zip
	scripts/dist.sh $(VERSION) $(PLATFORMS)

clean: ## Remove bin/ and dist/
	rm -rf bin dist

servers:
	@scripts/install.sh postgres redis

test-tools: bin/withservers examples/clients/node/node_modules
	@scripts/install.sh postgres redis pgbouncer chromium firefox prometheus cc git curl

examples/clients/node/node_modules: examples/clients/node/package-lock.json
	@scripts/install.sh node
	cd $(@D) && npm ci --ignore-scripts --no-audit --no-fund

bin/withservers:
	@go build -o $@ ./internal/testenv/withservers

$(LINTER):
	GOBIN=$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(LINTER_VERSION)
