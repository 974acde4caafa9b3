# shellcheck shell=sh
# What the scripts in tools/ share. They source it from the top of the tree.

# Whatever is installed for tests and benchmarks, other than Debian's packages.
cache=${XDG_CACHE_HOME:-$HOME/.cache}/leat
# shellcheck disable=SC2034 # For the scripts that source this.
jobs=$(nproc 2>/dev/null || echo 2)

say() {
    echo "tools/${0##*/}: $*" >&2
}

fail() {
    say "$@"
    exit 1
}

have() {
    command -v "$1" >/dev/null 2>&1
}

# need_packages PACKAGE...: installs those that are missing. Without apt it can only name them.
need_packages() {
    if ! have apt-get || ! have dpkg-query; then
        say "this step needs what Debian calls: $*"
        return
    fi
    missing=
    for package; do
        case $(dpkg-query --show --showformat='${db:Status-Status}' "$package" 2>/dev/null) in
        installed*) ;;
        *) missing="$missing $package" ;;
        esac
    done
    [ -n "$missing" ] || return 0

    as_root=
    if [ "$(id -u)" -ne 0 ]; then
        have sudo || fail "packages are missing; as root, run: apt-get install$missing"
        as_root=sudo
    fi
    say "installing$missing"
    # One broken source among a user's should not stop packages that the others have.
    $as_root apt-get update -qq || say "apt-get update failed; trying the lists at hand"
    # shellcheck disable=SC2086 # One word a package.
    $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
        -o DPkg::Lock::Timeout=300 $missing >/dev/null ||
        fail "could not install them; as root, run: apt-get install$missing"
}

# install_pinned FOLDER PINS FUNCTION: has FUNCTION fill FOLDER in the cache, unless it holds PINS
# already. The pins are written last, so an interrupted installation is redone. Two checkouts may
# share the cache.
install_pinned() (
    mkdir -p "$cache"
    exec 9>"$cache/.lock"
    flock 9
    [ "$(cat "$cache/$1/.pins" 2>/dev/null)" != "$2" ] || return 0
    say "installing $1 in $cache/$1"
    rm -f "$cache/$1/.pins"
    "$3" "$cache/$1"
    echo "$2" >"$cache/$1/.pins"
)

# make_venv FOLDER PACKAGE...
make_venv() {
    python3 -c 'import ensurepip' 2>/dev/null || need_packages python3 python3-venv
    venv=$1
    shift
    python3 -m venv --clear "$venv"
    "$venv/bin/pip" install --quiet --disable-pip-version-check "$@"
}
