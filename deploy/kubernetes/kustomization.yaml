# kubectl apply -k deploy/kubernetes, after making the secrets in docs/deployment.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: vladdask
resources: [settings.yaml, network.yaml, prefect.yaml, dask.yaml]
images:
  - name: vladdask
    newName: registry.example.com/vladdask
