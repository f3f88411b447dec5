//! How each pod uses its claims: for itself, together with others, or as they are allocated already.

use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::devices::{Claimed, Wish};
use crate::model::affinity::NodeSelector;
use crate::model::claims::ClaimSpec;
use crate::snapshot::shapes::MOST_CLAIMS;
use crate::warning::Absences;
use crate::{Cluster, Pod};

#[derive(PartialEq, Eq, Hash)]
pub(super) enum Part<'a> {
    /// `sharers` is the selector of the pods that share the claim. One of those `carries` its devices.
    Wanted { spec: &'a ClaimSpec, sharers: Option<u32>, carries: bool },
    /// It has its devices, on such a node if any.
    Pinned(Option<&'a NodeSelector>),
    /// Words that follow its name.
    Obstacle(String),
}

/// What each distinct claim asks for, or words that follow its name.
pub(super) type Wishes<'a> = IndexMap<&'a ClaimSpec, Result<Wish<'a>, String>, FxBuildHasher>;

/// The pods that name a claim, the bound ones first, and their selector if they are several.
type Users<'a> = (Vec<&'a Pod>, Option<u32>);

#[derive(Default)]
pub(in crate::snapshot) struct Uses<'a> {
    /// Each distinct list of claims, by the names that their pods give them.
    pub(super) all: IndexSet<Vec<(&'a str, Part<'a>)>, FxBuildHasher>,
    /// By the claim's namespace and name.
    users: FxHashMap<(&'a str, &'a str), Users<'a>>,
}

impl<'a> Uses<'a> {
    /// Adds a selector for each claim that pods share.
    pub(in crate::snapshot) fn new(pods: &[&'a Arc<Pod>], selectors: &mut Vec<String>) -> Self {
        let mut uses = Self::default();
        for pod in pods {
            for name in pod.spec.resource_claims.iter().map(|it| &*it.resource_claim_name.0).filter(|it| !it.is_empty())
            {
                let (users, selector) = uses.users.entry((&pod.meta.namespace, name)).or_default();
                users.push(pod);
                if selector.is_none() && users.iter().filter(|user| user.is_active()).count() > 1 {
                    *selector = Some(selectors.len() as u32);
                    selectors.push(format!("the pods that share the resource claim {name}"));
                }
            }
        }
        uses.users.values_mut().for_each(|(users, _)| users.sort_by_key(|pod| (!pod.is_active(), pod.node.is_empty())));
        uses
    }

    /// The index of the pod's use, if it has claims.
    pub(in crate::snapshot) fn of(
        &mut self,
        pod: &'a Pod,
        cluster: &'a Cluster,
        absences: &mut Absences,
    ) -> Option<usize> {
        pod.has_claims().then_some(())?;
        let part = |claim| match cluster.claimed(pod, claim) {
            Ok(claimed) => (claimed.name, self.part(pod, claimed)),
            Err((why, missing)) => {
                missing.into_iter().for_each(|(kind, key)| absences.note(kind, &key));
                (&*claim.name, Part::Obstacle(why))
            }
        };
        let parts = pod.spec.resource_claims.iter().take(MOST_CLAIMS).map(part).collect();
        Some(self.all.insert_full(parts).0)
    }

    fn part(&self, pod: &Pod, Claimed { spec, named, .. }: Claimed<'a>) -> Part<'a> {
        let Some(claim) = named else { return Part::Wanted { spec, sharers: None, carries: true } };
        let (users, sharers) = &self.users[&(&*claim.meta.namespace, &*claim.meta.name)];
        // The claim gives its devices up when the last pod that has them goes.
        let is_released = users[0].node.is_empty() && users.iter().any(|user| !user.node.is_empty());
        match &claim.status.allocation {
            Some(allocated) if pod.node.is_empty() && !is_released => Part::Pinned(allocated.node_selector.as_ref()),
            _ if !pod.is_active() => {
                Part::Wanted { spec, sharers: None, carries: users[0].node.is_empty() || std::ptr::eq(users[0], pod) }
            }
            _ => Part::Wanted { spec, sharers: *sharers, carries: std::ptr::eq(users[0], pod) },
        }
    }

    /// For each use, the claims that are counted.
    pub(super) fn claims(&self) -> impl Iterator<Item = Vec<&'a ClaimSpec>> {
        let wanted = |(_, part): &(_, Part<'a>)| if let Part::Wanted { spec, .. } = part { Some(*spec) } else { None };
        self.all.iter().map(move |parts| parts.iter().filter_map(wanted).collect())
    }

    pub(super) fn wishes(&self, cluster: &'a Cluster, absences: &mut Absences) -> Wishes<'a> {
        let mut wishes = Wishes::default();
        for spec in self.claims().flatten() {
            wishes.entry(spec).or_insert_with(|| {
                cluster.wish(spec).map_err(|(why, missing)| {
                    missing.into_iter().for_each(|(kind, key)| absences.note(kind, &key));
                    why
                })
            });
        }
        wishes
    }
}
