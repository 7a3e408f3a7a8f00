version: "2"

run:
  build-tags: [shared, faults, browser]

linters:
  default: standard
  enable: [bodyclose, copyloopvar, durationcheck, gocritic, makezero, nolintlint, unconvert, unparam, wastedassign]
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/tarnstore/tarn]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
