# For the install scripts.
apt_install() {
  command -v apt-get >/dev/null || { echo "install the equivalent of Debian's $* and try again" >&2; exit 1; }
  as_root=$([ "$(id -u)" = 0 ] || echo sudo)
  $as_root apt-get update
  $as_root apt-get install -y "$@"
}
