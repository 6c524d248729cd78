#!/bin/sh
# Turns an installed tree, WORK/debian/tmp, into a Debian package. `make deb` runs it.
set -eu
umask 022

root=$1 major=$2 release=$3 bindir=$4 output=$5
package=postgresql-$major-pgsink
work=$root/../..

fill_in() {
  sed "s|@MAJOR@|$major|g; s|@RELEASE@|$release|g; s|@BINDIR@|$bindir|g" "packaging/debian/$1" >"$2"
}

mkdir -p "$root/DEBIAN" "$output"
for file in control changelog; do
  fill_in $file "$work/debian/$file"
done
for script in postinst prerm; do
  fill_in $script "$root/DEBIAN/$script"
  chmod 755 "$root/DEBIAN/$script"
done

documents=$root/usr/share/doc/$package
install -D -m 644 LICENSE "$documents/copyright"
find . -maxdepth 2 \( -path "./docs/*" -o -name CHANGELOG.md -o -path ./README.md \) -type f \
  -exec install -D -m 644 {} "$documents/{}" \;

(
  cd "$work"
  set -- "debian/tmp$bindir/pgsink" "$(find debian/tmp -name pgsink.so)"
  strip --strip-unneeded "$@"
  # The server provides the symbols that the extension leaves undefined.
  dpkg-shlibdeps --warnings=0 "$@"
  dpkg-gencontrol
)
dpkg-deb --root-owner-group --build "$root" "$output"
