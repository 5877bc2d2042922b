# Prefect and Dask on one machine. See docs/deployment.md.
#
#   IMAGES=/srv/photos PREFECT_LOGIN=admin:PASSWORD docker compose -f deploy/compose.yaml up --build -d
#
# Only Prefect's port is published: on loopback, and behind that login.
name: vladdask

x-service: &service
  image: vladdask:0.1.0
  pull_policy: never
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-prefect-client: &prefect-client
  PREFECT_API_URL: http://prefect-server:4200/api
  PREFECT_API_AUTH_STRING: ${PREFECT_LOGIN:?set PREFECT_LOGIN to user:password}

# The driver and the Dask workers see the images and the store at the same paths.
x-volumes: &volumes
  - type: bind
    source: ${IMAGES:?set IMAGES to the folder of images}
    target: /images
    read_only: true
  - data:/data

services:
  prefect-server:
    <<: *service
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    command: [prefect, server, start, --host, 0.0.0.0]
    environment:
      PREFECT_HOME: /prefect
      PREFECT_SERVER_API_AUTH_STRING: ${PREFECT_LOGIN:?set PREFECT_LOGIN to user:password}
      PREFECT_SERVER_UI_API_URL: /api
    ports: ["127.0.0.1:4200:4200"]
    volumes: ["prefect:/prefect"]
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import urllib.request; urllib.request.urlopen("http://127.0.0.1:4200/api/health")
      interval: 10s
      start_period: 2m

  prefect-worker:
    <<: *service
    command: [prefect, worker, start, --pool, vladdask, --type, process, --install-policy, never]
    environment: *prefect-client
    volumes: *volumes
    depends_on:
      prefect-server: {condition: service_healthy}

  # Registers the deployments and exits. It fails and restarts until the worker has made its pool.
  deploy:
    <<: *service
    restart: on-failure
    command: [prefect, --no-prompt, deploy, --all, --prefect-file, /opt/vladdask/deploy/prefect.yaml]
    environment:
      <<: *prefect-client
      VLADDASK_SOURCE: /images
      VLADDASK_STORE: /data/images.zarr
      VLADDASK_SCHEDULER: tcp://dask-scheduler:8786
    depends_on: [prefect-worker]

  dask-scheduler:
    <<: *service
    command: [dask, scheduler, --no-dashboard, --dashboard-address, "127.0.0.1:0"]

  dask-worker:
    <<: *service
    command:
      - dask
      - worker
      - tcp://dask-scheduler:8786
      - --nthreads=1
      - --no-dashboard
      - --dashboard-address=127.0.0.1:0
    volumes: *volumes
    mem_limit: 4g
    deploy:
      replicas: ${WORKERS:-2}
    depends_on: [dask-scheduler]

volumes:
  data:
  prefect:
