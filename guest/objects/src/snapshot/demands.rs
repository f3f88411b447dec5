//! What a simulator needs in order to play the scheduler and the DaemonSet controller.

use std::collections::BTreeSet;
use std::sync::Arc;

use bayplan_contract::{Pairs, Shape, keys};

use super::daemons::daemons;
use super::nodes::all_labels;
use super::shapes::Shapes;
use crate::warning::Absences;
use crate::{Cluster, Kind, Meta, Node, Owner, Pod, Selector};

/// All that decides where one pod can run.
#[derive(Clone, Debug)]
pub struct Demands {
    /// Its topology rules index its own selectors, which [`Self::selects`] applies.
    pub shape: Shape,
    /// The namespaces, if not all, and the labels.
    selectors: Vec<(Option<BTreeSet<String>>, Selector)>,
}

impl Demands {
    /// Whether the selector with this index matches the pod with this metadata.
    pub fn selects(&self, selector: u32, pod: &Meta) -> bool {
        self.selectors.get(selector as usize).is_some_and(|(namespaces, labels)| {
            namespaces.as_ref().is_none_or(|names| names.contains(&pod.namespace)) && labels.matches(&pod.labels)
        })
    }
}

impl Cluster {
    /// What the pod demands of a node in this cluster.
    pub fn demands(&self, pod: &Pod) -> Demands {
        let mut shapes = Shapes::new(self);
        let index = shapes.of_pod(pod);
        let selectors = shapes.topology.selectors.iter().map(|selector| {
            let namespaces = selector.namespaces.as_ref().map(|names| names.iter().map(|&it| it.to_owned()).collect());
            (namespaces, selector.labels.clone())
        });
        let mut shape = shapes.distinct[index].clone();
        // Only a snapshot's nodes list these.
        shape.requests.retain(|(name, _)| !name.starts_with(keys::LOCAL_VOLUMES));
        Demands { shape, selectors: selectors.collect() }
    }

    /// The nameless pod of each DaemonSet, those that only their pods tell of included.
    pub fn daemon_pods(&self) -> Vec<Pod> {
        let pods = daemons(self, &mut Absences::default()).into_iter().map(|(key, daemon)| {
            let (api_version, kind) = (Kind::DaemonSet.api_version().to_owned(), Kind::DaemonSet.name().to_owned());
            let name = key.split_once('/').map_or("", |(_, name)| name).to_owned();
            let meta = Meta {
                namespace: daemon.namespace.to_owned(),
                labels: Arc::new(daemon.labels.clone()),
                owner: Some(Arc::new(Owner { api_version, kind, name, uid: String::new() })),
                ..Meta::default()
            };
            Pod { meta, spec: Arc::new(daemon.spec), ..Pod::default() }
        });
        pods.collect()
    }
}

impl Node {
    /// Its labels under the names that [`Demands`] use, with its host name.
    pub fn canonical_labels(&self) -> Pairs {
        all_labels(self, None)
    }
}
