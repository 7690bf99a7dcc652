#!/usr/bin/env bash
# Installs the Debian packages that `make test-system` needs: a real browser for the report, and a real Slurm in
# network namespaces. Debian's own Python is for `make test-debian-python`.
set -euo pipefail

packages=(chromium fonts-dejavu-core slurmctld slurmd slurm-client munge iproute2 tcsh python3)
if [ "$(dpkg-query -W -f='${db:Status-Status}\n' "${packages[@]}" 2>&1 | sort -u)" = installed ]; then
    exit 0
fi
if [ "$(id -u)" != 0 ] || ! command -v apt-get >/dev/null; then
    echo "these tests need root, and these Debian packages: ${packages[*]}" >&2
    exit 1
fi
apt-get -o DPkg::Lock::Timeout=600 update -qq
DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=600 install -y -qq --no-install-recommends "${packages[@]}"
