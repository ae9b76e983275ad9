#!/bin/sh
# Runs the Postgres of docker-compose.yml with the files of `drover init`, and makes its database at the first start.
set -eu
keys=/etc/drover
data=/var/lib/drover/postgres
PATH=/usr/lib/postgresql/15/bin:$PATH

# The draft is renamed once it is whole, so a start that is cut short leaves no half-made database.
if [ ! -d $data ]; then
  rm -rf $data.draft
  initdb --pgdata=$data.draft --username=postgres --auth=reject --encoding=UTF8 --locale=C --data-checksums
  postgres --single -D $data.draft -c exit_on_error=on -c log_min_error_statement=panic postgres >/dev/null <<SQL
CREATE ROLE drover LOGIN PASSWORD '$(cat $keys/postgres-password)'
CREATE DATABASE drover OWNER drover
SQL
  echo 'hostssl drover drover all scram-sha-256' >$data.draft/pg_hba.conf
  mv $data.draft $data
fi

# Errors are left out of its log, since they can quote secrets.
exec postgres -D $data -c listen_addresses='*' -c unix_socket_directories= \
  -c ssl=on -c ssl_cert_file=$keys/server.pem -c ssl_key_file=$keys/server.key \
  -c log_min_messages=log -c log_min_error_statement=panic
