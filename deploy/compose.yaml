# Put DISCORD_TOKEN=... and any PARLEY_* variables in deploy/.env. Then, in deploy/: docker compose up --build --detach
name: parley
services:
  parley:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    env_file: .env
    environment:
      PARLEY_METRICS_HOST: 0.0.0.0 # Inside the container. The port below is published on loopback only.
    ports:
      - 127.0.0.1:9750:9750
    volumes:
      - state:/var/lib/parley
    init: true
    restart: unless-stopped
    stop_grace_period: 45s
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    logging:
      driver: local # Rotates the log.

volumes:
  state:
