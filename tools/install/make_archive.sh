#!/usr/bin/env bash
# make_archive.sh OUTPUT VERSION FILE...: puts each file where its kind belongs, under kiln/.
set -euo pipefail

output=$1 version=$2
shift 2
stage=$(mktemp -d)
trap 'rm -r "$stage"' EXIT
root=$stage/kiln

for file in "$@"; do
  case $file in
    */licences/*) install -Dm644 "$file" "$root/share/doc/kiln/licences/${file#*/licences/}" ;;
    */libhiredis.so.1) install -D "$file" "$root/lib/libkiln_hiredis.so" ;;
    *.h) install -Dm644 -t "$root/include/kiln/$(basename "$(dirname "$file")")" "$file" ;;
    *.py) install -Dm644 -t "$root/libexec/kiln" "$file" ;;
    *.cmake) install -Dm644 -t "$root/lib/cmake/Kiln" "$file" ;;
    *LICENSE) install -Dm644 -t "$root/share/doc/kiln" "$file" ;;
    */kiln) install -Ds -t "$root/bin" "$file" ;;
    */libkiln.so) install -Ds -t "$root/lib" "$file" ;;
    *) install -Ds -t "$root/libexec/kiln" "$file" ;;
  esac
done

# The archive's hiredis gets a file name and symbols of its own, since a host may load another release.
hiredis=$root/lib/libkiln_hiredis.so
if [[ -e $hiredis ]]; then
  nm -Dj --defined-only "$hiredis" | sed 's/.*/& kiln_hiredis_&/' >"$stage/symbols"
  patchelf --set-soname libkiln_hiredis.so --remove-rpath "$hiredis"
  patchelf --rename-dynamic-symbols "$stage/symbols" "$hiredis"
  for user in "$root/bin/kiln" "$root/lib/libkiln.so"; do
    patchelf --set-rpath "\$ORIGIN/$(realpath --relative-to="${user%/*}" "$root/lib")" "$user"
    patchelf --replace-needed libhiredis.so.1 libkiln_hiredis.so "$user"
    patchelf --rename-dynamic-symbols "$stage/symbols" "$user"
  done
fi

# Every release keeps what earlier ones offered.
cat >"$root/lib/cmake/Kiln/KilnConfigVersion.cmake" <<END
set(PACKAGE_VERSION $version)
if(NOT PACKAGE_FIND_VERSION VERSION_GREATER PACKAGE_VERSION)
  set(PACKAGE_VERSION_COMPATIBLE TRUE)
endif()
if(PACKAGE_FIND_VERSION VERSION_EQUAL PACKAGE_VERSION)
  set(PACKAGE_VERSION_EXACT TRUE)
endif()
END

tar -C "$stage" --sort=name --owner=0 --group=0 --mtime=2020-01-01 -czf "$output" kiln
