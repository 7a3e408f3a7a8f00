# Sourced by the scripts that install under $TARN_TOOLS.
. "$(dirname "${BASH_SOURCE[0]}")/debian.sh"

tools=${TARN_TOOLS:-$HOME/.cache/tarn-tools}

# A directory's stamp lists what it holds, and is written last.
holds() { [ "$(cat "$1/stamp" 2>/dev/null)" = "${*:2}" ]; }
stamp() { echo "${*:2}" >"$1/stamp"; }

pom() {
  echo '<project><modelVersion>4.0.0</modelVersion>'
  echo '<groupId>tarn</groupId><artifactId>tools</artifactId><version>0</version><dependencies>'
  for jar in "$@"; do
    IFS=: read -r group artifact version <<<"$jar"
    echo "<dependency><groupId>$group</groupId><artifactId>$artifact</artifactId><version>$version</version></dependency>"
  done
  echo '</dependencies></project>'
}

# install_jars takes a directory's name, and what goes in it as group:artifact:version.
install_jars() {
  local dir=$tools/$1
  holds "$dir" "${@:2}" && return
  command -v mvn >/dev/null || apt_install maven
  rm -rf "$dir"
  mkdir -p "$dir"
  pom "${@:2}" >"$dir/pom.xml"
  mvn --batch-mode --quiet --file "$dir/pom.xml" -DoutputDirectory=. \
    org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies
  stamp "$dir" "${@:2}"
}

# install_conda takes a directory's name, and what goes in it as package=version.
install_conda() {
  local dir=$tools/$1 conda
  holds "$dir" "${@:2}" && return
  conda=$(command -v micromamba || command -v mamba || command -v conda) || {
    echo "installing ${*:2} needs micromamba, mamba or conda on the PATH" >&2
    exit 1
  }
  rm -rf "$dir"
  "$conda" create --yes --quiet --prefix "$dir" --override-channels --channel conda-forge "${@:2}"
  stamp "$dir" "${@:2}"
}
