#!/bin/sh
# Hashes the accounts' passwords into Mosquitto's password file, and starts it.
set -eu
umask 077

for account in sidecar console matchmaker; do
  password=$(cat "/run/secrets/${account}_password")
  printf '%s:%s\n' "$account" "${password:?is empty for $account}"
done >/tmp/passwords
mosquitto_passwd -U /tmp/passwords
exec mosquitto -c /mosquitto/config/mosquitto.conf
