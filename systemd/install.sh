#!/usr/bin/env bash
# Installs or upgrades kinegate as a service, from this checkout. Configuration and history stay.
set -euo pipefail
umask 022
here=$(cd "$(dirname "$0")" && pwd)
venv=/opt/kinegate
extras=systemd

if [[ $EUID -ne 0 ]]; then
  echo "Run this as root: sudo $0" >&2
  exit 2
fi
if [[ -e /etc/nv_tegra_release ]]; then
  extras+=,jetson
  export PATH=/usr/local/cuda/bin:$PATH
fi

apt-get update
DEBIAN_FRONTEND=noninteractive apt-get install -y \
  bluez build-essential libsystemd-dev pkg-config python3-dev python3-venv tzdata

# The system's Python and packages, because JetPack's TensorRT is among them.
/usr/bin/python3 -m venv --system-site-packages "$venv"
"$venv/bin/pip" install --upgrade pip
"$venv/bin/pip" install "$here/..[$extras]"
ln -sf "$venv/bin/kinegate" /usr/local/bin/kinegate

install -Dm644 "$here/kinegate.sysusers" /etc/sysusers.d/kinegate.conf
install -Dm644 "$here/kinegate.tmpfiles" /etc/tmpfiles.d/kinegate.conf
install -Dm644 "$here/kinegate.service" /etc/systemd/system/kinegate.service
systemd-sysusers kinegate.conf
systemd-tmpfiles --create kinegate.conf
systemctl daemon-reload
systemctl enable kinegate

if [[ -e /etc/kinegate/kinegate.toml ]]; then
  chgrp kinegate /etc/kinegate/kinegate.toml
  chmod g+r /etc/kinegate/kinegate.toml
  systemctl restart kinegate
  echo "kinegate runs. Check it with: sudo kinegate doctor"
else
  echo "Installed. Next: sudo kinegate setup && sudo systemctl start kinegate"
fi
