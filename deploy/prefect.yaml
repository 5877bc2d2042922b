# Deployments of the installed package. See docs/deployment.md.
#
#   export VLADDASK_SOURCE=s3://bucket/images VLADDASK_STORE=s3://bucket/images.zarr
#   prefect --no-prompt deploy --all --prefect-file deploy/prefect.yaml
#
# Without VLADDASK_SCHEDULER, each run starts a Dask cluster on its worker's machine.
name: vladdask

# The flows come from the installed package, so there is no code to fetch.
pull: []

definitions:
  work_pool: &work_pool
    name: vladdask
    job_variables:
      env:
        DO_NOT_TRACK: "1"
  parameters: &parameters
    source: "{{ $VLADDASK_SOURCE }}"
    scheduler: "{{ $VLADDASK_SCHEDULER }}"
    retries: 3
    retry_delay: 30
  one_at_a_time: &one_at_a_time
    limit: 1
    collision_strategy: CANCEL_NEW

deployments:
  - name: on-demand
    description: Bring the store up to date now.
    entrypoint: vladdask.flows.jobs.run
    work_pool: *work_pool
    concurrency_limit:
      limit: 1
      collision_strategy: ENQUEUE
    parameters: &run_parameters
      <<: *parameters
      out: "{{ $VLADDASK_STORE }}"

  - name: nightly
    description: Bring the store up to date each night.
    entrypoint: vladdask.flows.jobs.run
    work_pool: *work_pool
    concurrency_limit: *one_at_a_time
    schedules:
      - slug: nightly
        cron: "0 2 * * *"
        timezone: UTC
    parameters: *run_parameters

  - name: evaluation
    description: Measure classification accuracy on the source.
    entrypoint: vladdask.flows.jobs.evaluate_classification
    work_pool: *work_pool
    concurrency_limit: *one_at_a_time
    parameters: *parameters

  - name: evaluation
    description: Measure retrieval on the source.
    entrypoint: vladdask.flows.jobs.evaluate_retrieval
    work_pool: *work_pool
    concurrency_limit: *one_at_a_time
    parameters: *parameters

  - name: on-demand
    description: Label a batch of images. Each run gives `images` and `out`.
    entrypoint: vladdask.flows.jobs.predict
    work_pool: *work_pool
    parameters:
      store: "{{ $VLADDASK_STORE }}"
      scheduler: "{{ $VLADDASK_SCHEDULER }}"
