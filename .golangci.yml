version: "2"

run:
  build-tags: [stack, recipes, upgrade]

linters:
  default: standard
  enable:
    - asasalint
    - bidichk
    - copyloopvar
    - depguard
    - dupl
    - errchkjson
    - errorlint
    - exptostd
    - forbidigo
    - gocheckcompilerdirectives
    - gocognit
    - gocritic
    - godox
    - gosec
    - intrange
    - makezero
    - mirror
    - misspell
    - modernize
    - nilnesserr
    - nolintlint
    - nosprintfhostport
    - reassign
    - revive
    - sloglint
    - unconvert
    - usestdlibvars
    - usetesting
    - wastedassign

  settings:
    depguard:
      # Imports point one way. Tests and their harnesses (scenario, and packages named …test) may import anything.
      rules:
        aws:
          files:
            - "**/shared/**"
            - "!$test"
            - "!**/shared/platform/cloud/**"
            - "!**/shared/connector/lambda*/**"
            - "!**/shared/connector/files/bucket/**"
            - "!**/shared/scenario/**"
            - "!**/shared/**/*test/**"
          deny:
            - {pkg: github.com/aws, desc: "only platform/cloud, the connectors for Lambda and S3, and the mains know AWS"}
            - {pkg: github.com/laufwerk/laufwerk/shared/platform/cloud, desc: "a main picks the back end"}
        harnesses:
          files: ["**/shared/**", "**/functions/**", "**/cmd/**", "!$test", "!**/shared/scenario/**", "!**/*test/*.go"]
          deny:
            - {pkg: testing$, desc: "the product links no test code"}
            - {pkg: github.com/laufwerk/laufwerk/shared/scenario, desc: "the product links no test code"}
        handlers:
          files: ["**/shared/trigger/**", "!$test", "!**/*test/*.go"]
          deny:
            - {pkg: github.com/laufwerk/laufwerk/shared/app/, desc: "a handler gets the wired services, and links no connector"}
        services:
          files: ["**/shared/work/**", "**/shared/submission/**", "**/shared/connector/**", "**/shared/format/**", "!$test", "!**/*test/*.go"]
          deny:
            - &app {pkg: github.com/laufwerk/laufwerk/shared/app, desc: "it is a layer above"}
            - &api {pkg: github.com/laufwerk/laufwerk/shared/api, desc: "it is a layer above"}
            - &console {pkg: github.com/laufwerk/laufwerk/shared/console, desc: "it is a layer above"}
            - &trigger {pkg: github.com/laufwerk/laufwerk/shared/trigger, desc: "it is a layer above"}
        queue:
          files: ["**/shared/queue/**", "!$test", "!**/*test/*.go"]
          deny:
            - *app
            - *api
            - *console
            - *trigger
            - &work {pkg: github.com/laufwerk/laufwerk/shared/work, desc: "it is a layer above"}
            - &submission {pkg: github.com/laufwerk/laufwerk/shared/submission, desc: "it is a layer above"}
            - &callback {pkg: github.com/laufwerk/laufwerk/shared/callback, desc: "app wires it in"}
        callback:
          files: ["**/shared/callback/**", "!$test", "!**/*test/*.go"]
          deny:
            - *app
            - *api
            - *console
            - *trigger
            - *work
            - *submission
            - &queue {pkg: github.com/laufwerk/laufwerk/shared/queue, desc: "app wires it in"}
        foundations:
          files: ["**/shared/config/**", "**/shared/expr/**", "**/shared/ledger/**", "**/shared/store/**", "!$test", "!**/*test/*.go"]
          deny: [*app, *api, *console, *trigger, *work, *submission, *callback, *queue]
        platform:
          files: ["**/shared/platform/**", "**/shared/fault/**", "!$test", "!**/*test/*.go"]
          list-mode: lax
          allow:
            - github.com/laufwerk/laufwerk/shared/platform
            - github.com/laufwerk/laufwerk/shared/fault
          deny:
            - {pkg: github.com/laufwerk/laufwerk, desc: "the ports know nothing of jobs or entries"}

    errcheck:
      # Text for a terminal or an HTTP client: nobody is left to tell of a failure.
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln, (net/http.ResponseWriter).Write]

    forbidigo:
      analyze-types: true
      forbid:
        - {pattern: '^time\.(Now|Sleep)$', msg: time comes from platform.Clock}

    gocognit:
      min-complexity: 30

    gosec:
      excludes:
        - G104 # errcheck reports unchecked errors
        - G115 # integer conversions: sizes and counts are bounded by the stated limits
        - G304 # the command line opens the files that its user names
        - G404 # math/rand is for jitter and shards; tokens and IDs use crypto/rand

    nolintlint:
      require-explanation: true
      require-specific: true

    revive:
      enable-default-rules: true
      rules:
        - name: early-return
        - name: file-length-limit
          arguments: [{max: 450}]
        - name: unused-parameter
          disabled: true # a name documents a parameter that an interface dictates

  exclusions:
    rules:
      # Closing what was only read cannot lose anything. Code that writes checks Close itself.
      # Nor is anything lost with a temporary file that stays behind.
      - linters: [errcheck]
        source: 'defer (.*\.Close\(\)|os\.Remove)'
      # The rule about time is for the product's logic, not for the clock itself, the mains and the tests.
      - linters: [forbidigo]
        path-except: ^shared/
      - linters: [forbidigo]
        path: (_test\.go$|test/|^shared/scenario/|^shared/platform/clock\.go$)
      # Tests hold made-up credentials, start programs, and spell out cases that look alike.
      - linters: [gosec, dupl, errchkjson, gocognit]
        path: (_test\.go$|test/|^shared/scenario/)
      # The benchmarks start programs, and play other systems on loopback.
      - linters: [gosec]
        text: ^G(204|705)
        path: ^bench/
      # A test's helper takes t first.
      - linters: [revive]
        text: ^context-as-argument
        path: (_test\.go$|test/|^shared/scenario/)

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/laufwerk/laufwerk]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
