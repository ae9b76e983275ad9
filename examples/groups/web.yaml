# Three small web servers. Commit this with `drover group commit web.yaml`, change the page, and commit it again.
name: web
size: 3

template:
  image: tiny
  memoryMiB: 128
  forwards:
    - guestPort: 80
  userData: |
    #!/bin/sh
    echo "Hello from $(hostname), version 1" > /www/index.html

health:
  http:
    port: 80
    path: /

update:
  maxUnavailable: 1
  onFailure: rollback
