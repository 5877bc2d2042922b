# Pods accept connections only from this namespace. kubectl port-forward still reaches them.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: own-namespace-only
spec:
  podSelector: {}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector: {}
---
apiVersion: v1
kind: Service
metadata:
  name: prefect-server
spec:
  selector: {app: prefect-server}
  ports: [{port: 4200}]
---
apiVersion: v1
kind: Service
metadata:
  name: dask-scheduler
spec:
  selector: {app: dask-scheduler}
  ports: [{port: 8786}]
