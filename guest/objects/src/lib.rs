//! Turns Kubernetes objects into the records of Bayplan's contract.
