# Laufwerk's tasks. docs/testing.md and docs/guides/deploying.md explain them.

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
# STACK names the stack, and PARAMETERS sets the template's:  make deploy PARAMETERS='MailFrom=ops@example.com'
STACK ?= laufwerk
PARAMETERS ?=
# BENCH picks benchmarks, as bench/README.md explains:  make bench BENCH='-scale 0.1 throughput'
BENCH ?=

TOOLS := $(CURDIR)/.tools
export PATH := $(TOOLS)/bin:$(TOOLS)/node_modules/.bin:$(PATH)
export SAM_CLI_TELEMETRY := 0
export __SAM_CLI_APP_DIR := $(TOOLS)/sam-settings

SAM := $(TOOLS)/sam/bin/sam
LINTER := $(TOOLS)/bin/golangci-lint
RIE := $(TOOLS)/bin/aws-lambda-rie
JSON_SERVER := $(if $(shell command -v npm),$(TOOLS)/node_modules/.bin/json-server)
STRIPE_MOCK := $(TOOLS)/bin/stripe-mock
RECIPES := $(TOOLS)/recipes
BENTO := $(TOOLS)/bin/bento
DLT := $(TOOLS)/dlt/bin/dlt

FUNCTIONS := trigger api runner callback sweeper
SYSTEMS := linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64
HOST_ARCHITECTURE = $(if $(filter arm64,$(shell go env GOHOSTARCH)),arm64,x86_64)
RELEASE := CGO_ENABLED=0 GOFLAGS='-trimpath -tags=lambda.norpc -ldflags=-s'

.PHONY: run quick test test-go test-template test-upgrade test-stack test-bench test-recipes lint bench deploy localstack dist
.NOTPARALLEL:

run:
	go run ./cmd/laufwerk demo

# Leaves out what needs the emulator, another program or the built binary, and the packages that test their limits at full size.
SLOW := /cmd/|/infra/|/postgres|/scenario/|/(console|simulation|expr|format|ledger|sheet)$$
quick:
	env -u CI -u AWS_ENDPOINT_URL go test -vet=off $$(go list ./... | grep -Ev '$(SLOW)')

test: test-template test-go test-upgrade test-stack test-bench
	@infra/optional-tools

test-template: $(SAM)
	$(SAM) validate --lint --region us-east-1
	$(SAM) validate --lint --region us-east-1 --template infra/monitoring.yaml

test-go: $(TOOLS)/ministack/bin/ministack
	infra/emulated go test -race -timeout 30m ./...
	go test ./shared/expr

test-upgrade:
	infra/with-last-release -run 'Upgrade|LastRelease'

# With ENDPOINT=http://127.0.0.1:4566 the stack test uses the LocalStack there. RUN=TestStack picks tests.
# It is built with the flags of a release, so that it shares the compiled dependencies with its deployments.
test-stack: $(SAM) $(TOOLS)/ministack/bin/ministack $(RIE) $(JSON_SERVER)
	$(RELEASE) PATH="$(dir $(SAM)):$$PATH" $(if $(ENDPOINT),$(call localstack_env,$(ENDPOINT)),AUTH=true infra/emulated) \
		go test -tags stack -count=1 -vet=off -parallel 32 -timeout 30m -v -run '$(RUN)' ./events ./localstack

test-bench: $(RIE)
	cd bench && go test -count=1 -timeout 30m ./...

test-recipes: $(RECIPES)/conda/bin/gitea $(RECIPES)/node_modules $(RECIPES)/python/bin/django-admin $(STRIPE_MOCK)
	go test -tags recipes -count=1 -vet=off -parallel 8 -timeout 15m -run '$(RUN)' ./cmd/laufwerk/recipe

# Of bench/bento only the formatting is checked: more would mean compiling Bento.
lint: $(LINTER)
	$(LINTER) run ./...
	go vet -tags stack,recipes,upgrade ./...
	cd bench && $(LINTER) run ./... && go vet ./... && test -z "$$(gofmt -l bento)"

bench: $(RIE) $(TOOLS)/ministack/bin/ministack $(BENTO) $(DLT)
	cd bench && go run . $(BENCH)

# The architecture is always named. Left out, the build would take the default and the stack keep its own. A later value wins.
OVERRIDES = --parameter-overrides Architecture=arm64 $(PARAMETERS)

deploy: $(SAM)
	$(RELEASE) $(SAM) build $(OVERRIDES)
	$(SAM) deploy --stack-name $(STACK) $(OVERRIDES)

localstack_env = LOCALSTACK=true AWS_ENDPOINT_URL=$(1) AWS_ACCESS_KEY_ID=test AWS_SECRET_ACCESS_KEY=test \
	AWS_REGION=us-east-1 AWS_DEFAULT_REGION=us-east-1 AWS_EC2_METADATA_DISABLED=true

localstack:
	docker compose --file localstack/compose.yaml up --detach --wait
	$(call localstack_env,http://127.0.0.1:4566) $(MAKE) deploy PARAMETERS='ApiType=REST Architecture=$(HOST_ARCHITECTURE) $(PARAMETERS)'
	@echo 'On LocalStack the URL is http://127.0.0.1:4566/_aws/execute-api/ID/live, with the ID that begins the Url above.'

dist:
	rm -rf dist
	set -e; for system in $(SYSTEMS); do \
		export GOOS=$${system%/*} GOARCH=$${system#*/}; \
		$(RELEASE) go build -ldflags '-s -X main.version=$(VERSION)' -o dist/laufwerk-$$GOOS-$$GOARCH$$(go env GOEXE) ./cmd/laufwerk; \
	done
	set -e; for function in $(FUNCTIONS); do \
		$(RELEASE) GOOS=linux GOARCH=arm64 go build -o dist/bootstrap ./functions/$$function; \
		python3 -m zipfile --create dist/lambda-$$function-arm64.zip dist/bootstrap; \
	done
	rm dist/bootstrap

# Tools, at the versions in infra/tools. The two Python programs cannot share an environment: each pins its own botocore.

$(SAM): infra/tools/sam.txt | $(TOOLS)/sam-settings
$(TOOLS)/ministack/bin/ministack: infra/tools/ministack.txt
$(RECIPES)/python/bin/django-admin: infra/tools/recipes-python.txt
$(DLT): infra/tools/dlt.txt
$(SAM) $(TOOLS)/ministack/bin/ministack $(RECIPES)/python/bin/django-admin $(DLT):
	python3 -m venv --clear $(dir $(@D))
	$(@D)/pip install --quiet --disable-pip-version-check --requirement $^

# A pinned SAM CLI need not go online to look for a newer one.
$(TOOLS)/sam-settings:
	mkdir -p $@
	echo '{"lastVersionCheck": 9999999999}' > $@/metadata.json

$(LINTER): infra/tools/golangci-lint.txt
$(RIE): infra/tools/aws-lambda-rie.txt
$(STRIPE_MOCK): infra/tools/stripe-mock.txt
$(LINTER) $(RIE) $(STRIPE_MOCK):
	GOBIN=$(@D) go install $$(cat $^)
	@touch $@

$(BENTO): $(wildcard bench/bento/*)
	cd bench/bento && CGO_ENABLED=0 go build -buildvcs=false -o $@ .
	@touch $@

$(TOOLS)/node_modules/.bin/json-server: infra/tools/json-server.txt
	npm install --silent --no-save --no-audit --no-fund --ignore-scripts --prefix $(TOOLS) $$(cat $^)
	@touch $@

# Debian has no Gitea, and its Node.js is too old for SAP's CAP.
$(RECIPES)/conda/bin/gitea: infra/tools/recipes-conda.txt
	rm -rf $(RECIPES)/conda
	micromamba create --quiet --yes --prefix $(RECIPES)/conda --channel conda-forge --file $^
	@touch $@

$(RECIPES)/node_modules: infra/tools/recipes-npm.txt | $(RECIPES)/conda/bin/gitea
	PATH="$(RECIPES)/conda/bin:$$PATH" npm install --silent --no-save --no-audit --no-fund --ignore-scripts --prefix $(RECIPES) $$(cat $^)
	@touch $@
