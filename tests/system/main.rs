//! The whole system, on real etcd, kube-apiserver, kube-scheduler and kube-controller-manager.

mod control_plane;
mod controller;
mod from_cluster;
mod karmada;
mod live;
mod operations;
mod providers;
mod scheduler_agreement;
#[path = "../support/mod.rs"]
mod support;
