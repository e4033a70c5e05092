# docker compose --file deploy/compose.yaml up --detach --build
name: poolbot  # or the project and its volume would be named after this folder

services:
  poolbot:
    build: ..
    restart: unless-stopped
    init: true
    stop_grace_period: 330s  # longer than any hook's timeout, or Docker kills that hook
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    tmpfs: [/tmp]
    volumes:
      - /etc/poolbot:/etc/poolbot:ro  # its token files must belong to uid 10001
      - state:/var/lib/poolbot

volumes:
  state:
