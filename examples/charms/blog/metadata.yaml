name: blog
summary: A one-page web site
description: Serves a page on port 80, with its own title and the motto of a related store.
provides:
  website:
    interface: http
requires:
  db:
    interface: store
