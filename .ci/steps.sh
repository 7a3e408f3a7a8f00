# Sourced by run and check.

# As Tarn is built, and as on a machine with only Go. All steps but the race detector's then share what is compiled.
export CGO_ENABLED=0

step() {
  printf '\n== %.200s\n' "$*"
  local started=$SECONDS
  "$@"
  printf '== took %d s\n' $((SECONDS - started))
}
