#!/bin/sh
# Installs the Debian packages that building and testing need, and any named as arguments.
# With --demo, it installs only what the extension and the demo need.
set -eu

if ! command -v dpkg-query >/dev/null; then
  echo "Not a Debian system: see $0 for what to install." >&2
  exit 0
fi

missing() {
  for package; do
    [ "$(dpkg-query -W -f='${db:Status-Status}' "$package" 2>/dev/null)" = installed ] ||
      printf '%s ' "$package"
  done
}

sudo=
[ "$(id -u)" = 0 ] || sudo=sudo
# It shows apt's output only if that fails.
apt_get() {
  output=$($sudo env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 "$@" 2>&1) ||
    { echo "$output" >&2 && exit 1; }
}

updated=
install() {
  packages=$(missing "$@")
  [ -n "$packages" ] || return 0
  echo "Installing Debian packages: $packages"
  [ -n "$updated" ] || apt_get update
  updated=yes
  # shellcheck disable=SC2086
  apt_get install -y --no-install-recommends $packages
}

if [ "${1:-}" = --demo ]; then
  for_demo=yes
  shift
else
  for_demo=
  set -- libcli11-dev libcpp-httplib-dev libgmock-dev sqlite3 acl openssl python3-pytest \
    python3-pytest-xdist python3-yaml python3-django python3-psycopg2 pgbouncer "$@"
fi
install g++ pkg-config libsqlite3-dev libsimdjson-dev libfmt-dev libyaml-cpp-dev liblz4-dev \
  libxxhash-dev libcurl4-openssl-dev libpq-dev postgresql-common python3-psycopg python3-psutil "$@"

# Any other PostgreSQL than Debian's brings its own server and headers.
if [ "${PG_CONFIG:-pg_config}" = pg_config ]; then
  major=$(pg_config --version | sed -E 's/PostgreSQL ([0-9]+).*/\1/')
  install "postgresql-$major" "postgresql-server-dev-$major"
  [ -n "$for_demo" ] || install "postgresql-$major-cron"
fi
