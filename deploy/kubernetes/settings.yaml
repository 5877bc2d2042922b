apiVersion: v1
kind: ConfigMap
metadata:
  name: vladdask
data:
  VLADDASK_SOURCE: s3://bucket/images
  VLADDASK_STORE: s3://bucket/images.zarr
  VLADDASK_SCHEDULER: tls://dask-scheduler:8786
  PREFECT_API_URL: http://prefect-server:4200/api
  # Dask runs any code that it is sent, and some network plug-ins ignore a NetworkPolicy.
  DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION: "True"
  DASK_DISTRIBUTED__COMM__TLS__CA_FILE: /tls/tls.crt
  DASK_DISTRIBUTED__COMM__TLS__CLIENT__CERT: /tls/tls.crt
  DASK_DISTRIBUTED__COMM__TLS__CLIENT__KEY: /tls/tls.key
  DASK_DISTRIBUTED__COMM__TLS__SCHEDULER__CERT: /tls/tls.crt
  DASK_DISTRIBUTED__COMM__TLS__SCHEDULER__KEY: /tls/tls.key
  DASK_DISTRIBUTED__COMM__TLS__WORKER__CERT: /tls/tls.crt
  DASK_DISTRIBUTED__COMM__TLS__WORKER__KEY: /tls/tls.key
