apiVersion: v2
name: bayplan
description: A Kubernetes node autoscaler whose decisions come from a sandboxed WebAssembly policy
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
