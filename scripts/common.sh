# shellcheck shell=bash
# Sourced by the other scripts.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv=${FLOWBID_VENV:-$root/.venv}
[[ $venv == /* ]] || venv=$PWD/$venv

refuse() {
  echo "$0: $1" >&2
  exit 2
}

as_root() {
  if ((EUID)); then sudo "$@"; else "$@"; fi
}

# Asks for the password once, and keeps sudo from asking again for as long as this script runs.
# The argument says what to do without sudo.
hold_sudo() {
  ((EUID)) || return 0
  if ! command -v sudo >/dev/null || ! sudo true; then
    refuse "this needs root, which sudo did not grant${1:+; $1}"
  fi
  while sleep 30 && kill -0 $$ && sudo -n true; do :; done </dev/null >/dev/null 2>&1 &
}

install_packages() {
  local package missing=()
  for package in "$@"; do
    [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  command -v apt-get >/dev/null || refuse "this needs Debian or Ubuntu; the README has other ways"
  hold_sudo "ask an administrator to run: apt install ${missing[*]}"
  echo "Installing ${missing[*]}"
  # One unreachable third-party source must not stop the installation.
  as_root apt-get update -qq || true
  as_root env DEBIAN_FRONTEND=noninteractive NEEDRESTART_MODE=l \
    apt-get install -qq -y --no-install-recommends -o DPkg::Lock::Timeout=300 "${missing[@]}"
}
