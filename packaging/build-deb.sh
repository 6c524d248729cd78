#!/bin/sh
# Splits an installed tree, WORK/debian/tmp, into two Debian packages. `make deb` runs it.
set -eu
umask 022

installed=$1 major=$2 release=$3 output=$4
debian=$(dirname "$installed")
command=$debian/pgsink
extension=$debian/postgresql-$major-pgsink

# Takes the package's tree, and the program or library in it.
build_package() {
  package=$(basename "$1")
  mkdir -p "$1/DEBIAN"
  install -D -m 644 LICENSE "$1/usr/share/doc/$package/copyright"
  strip --strip-unneeded "$2"
  (
    cd "$debian/.."
    # The server provides the symbols that the extension leaves undefined.
    dpkg-shlibdeps --warnings=0 "-T$package.substvars" "$2"
    dpkg-gencontrol "-p$package" "-P$1" "-T$package.substvars"
  )
  dpkg-deb --root-owner-group --build "$1" "$output"
}

mkdir -p "$output"
for file in control changelog; do
  sed "s|@MAJOR@|$major|g; s|@RELEASE@|$release|g" "packaging/debian/$file" >"$debian/$file"
done

mkdir -p "$command/usr" "$command/etc/pgsink"
mv "$installed/usr/bin" "$command/usr"
install -D -m 644 -t "$command/lib/systemd/system" packaging/pgsink@.service
for script in preinst postinst prerm; do
  install -D -m 755 "packaging/debian/pgsink.$script" "$command/DEBIAN/$script"
done
find . -maxdepth 2 \( -path "./docs/*" -o -path ./CHANGELOG.md -o -path ./README.md \) -type f \
  -exec install -D -m 644 {} "$command/usr/share/doc/pgsink/{}" \;
build_package "$command" "$command/usr/bin/pgsink"

mv "$installed" "$extension"
build_package "$extension" "$(find "$extension" -name pgsink.so)"
