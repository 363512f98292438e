#!/bin/sh
# Writes each secret that compose.yaml needs and that is not there yet.
set -eu
cd "$(dirname "$0")"

# Compose mounts a file with its owner and mode, and the containers run as other users.
# So anyone may read the files, and it is the folder that keeps this machine's users out.
mkdir -p secrets
chmod 700 secrets
for name in admin_token sidecar_password console_password matchmaker_password; do
  [ -s "secrets/$name" ] || od -An -N16 -tx1 /dev/urandom | tr -d ' ' >"secrets/$name"
  chmod 644 "secrets/$name"
done
