name: db
summary: A store that holds one motto
description: Gives its motto to every related service, and counts its peers.
provides:
  server:
    interface: store
peers:
  ring:
    interface: store-ring
