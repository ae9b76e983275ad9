name: logger
summary: Notes which unit it runs beside
description: A subordinate that can join any service, and keeps /var/log/logger.log in each of its guests.
subordinate: true
requires:
  juju-info:
    interface: juju-info
    scope: container
