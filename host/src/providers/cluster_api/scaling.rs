//! Changes a MachineDeployment's count, once for each launch or removal. The caller holds the write lock.

use kube::api::{Patch, PatchParams};
use serde_json::json;

use super::ClusterApi;
use super::group::Group;
use super::ledger::{self, Change, Ledger, Order, Step};
use super::objects::{DELETE_FIRST, Deployment, Member, OUR_MARK};
use crate::clock::now;
use crate::providers::error::{api_error, has_code};
use crate::providers::mirror::version_of;
use crate::providers::{MACHINE_LABEL, MachineState, ProviderError, Request};

/// Cluster API rewrites a scaling MachineDeployment's status often, and each time one of our writes can lose.
const ATTEMPTS: usize = 5;

/// Why a sequence of writes stopped.
enum Stop {
    /// An object changed under us. Read it and go on.
    Conflict,
    Failed(ProviderError),
}

impl From<ProviderError> for Stop {
    fn from(error: ProviderError) -> Self {
        Self::Failed(error)
    }
}

fn stop(doing: &str, error: &kube::Error) -> Stop {
    if has_code(error, 409) { Stop::Conflict } else { api_error(doing, error).into() }
}

/// Every sequence starts from what is stored, so it can be run again.
async fn past_conflicts<F: Future<Output = Result<(), Stop>>>(writes: impl Fn() -> F) -> Result<(), ProviderError> {
    for _ in 0..ATTEMPTS {
        match writes().await {
            Ok(()) => return Ok(()),
            Err(Stop::Failed(error)) => return Err(error),
            Err(Stop::Conflict) => {}
        }
    }
    Err(ProviderError::Retry("the MachineDeployment keeps changing".into()))
}

impl ClusterApi {
    pub(super) async fn scale_up(&self, request: &Request) -> Result<(), ProviderError> {
        let (name, wanted) = (&request.pool, &request.offer.choice.instance_type);
        if name != wanted || request.hosts() != 1 {
            return Err(ProviderError::Rejected(format!(
                "with Cluster API a pool is a MachineDeployment, and offers single nodes of the type of its own name; \
                 Pool {name} asked for {wanted}"
            )));
        }
        past_conflicts(|| async {
            let refused = || {
                ProviderError::Rejected(format!("cluster {} has no opted-in MachineDeployment {name}", self.cluster))
            };
            let group = self.settle(name).await?.ok_or_else(refused)?;
            if group.machines().iter().any(|machine| machine.id == request.id) {
                return Ok(());
            }
            let deployment = &group.deployment;
            let max = deployment.opted_in().ok_or_else(refused)?.max;
            if deployment.paused {
                return Err(ProviderError::NoCapacity(format!("MachineDeployment {name} is paused")).into());
            }
            if deployment.replicas >= max {
                return Err(
                    ProviderError::NoCapacity(format!("MachineDeployment {name} is at its maximum of {max}")).into()
                );
            }
            // A rise would cancel a fall that Cluster API has yet to see, and neither would happen.
            if !deployment.ledger.removed.is_empty() {
                return Err(ProviderError::Retry(format!("MachineDeployment {name} is still scaling down")).into());
            }
            self.change(deployment, Step::Add(Order { id: request.id.clone(), at: now() })).await
        })
        .await
    }

    pub(super) async fn scale_down(&self, id: &str) -> Result<(), ProviderError> {
        let holds = |group: &Group| group.machines().iter().any(|machine| machine.id == id);
        let name = &self.groups().await?.into_iter().find(holds).ok_or(ProviderError::NotFound)?.deployment.name;
        let later = |why: &str| Stop::from(ProviderError::Retry(format!("MachineDeployment {name} is {why}")));
        past_conflicts(|| async {
            // If the MachineDeployment is gone, its Machines are following it.
            let Some(group) = self.settle(name).await? else { return Ok(()) };
            let (deployment, ledger) = (&group.deployment, &group.deployment.ledger);
            let member = group.members.iter().find(|member| member.stamp.as_deref() == Some(id));
            match member {
                Some(member) if member.state == MachineState::Leaving || ledger.removed.contains(&member.name) => {
                    return Ok(());
                }
                None if !ledger.orders.iter().any(|order| order.id == id) => return Err(ProviderError::NotFound.into()),
                _ => {}
            }
            let may_shrink = deployment.opted_in().is_some_and(|bounds| deployment.replicas > bounds.min);
            match member {
                // What cannot be given back, and has no Node, becomes the MachineDeployment's own.
                None if !may_shrink => {
                    let orders = ledger.orders.iter().filter(|order| order.id != id).cloned().collect();
                    self.write_ledger(deployment, &Ledger { orders, ..ledger.clone() }).await.map(drop)
                }
                Some(member) if !may_shrink && member.node.is_none() => self.stamp(member, &member.adopted_id()).await,
                _ if !may_shrink => Err(later("at its minimum size, or no longer opts in")),
                _ if let Some(why) = group.busy() => Err(later(why)),
                None => self.change(deployment, Step::Cancel(id.into())).await,
                // While a Machine is missing, a fall would only cancel that one, and ours would stay.
                Some(_) if deployment.unobserved || !is_whole(&group) => Err(later("still scaling")),
                Some(member) => self.change(deployment, Step::Remove(member.name.clone())).await,
            }
        })
        .await
    }

    /// Settles each MachineDeployment that needs it. One that fails does not hold up the others.
    pub(super) async fn settle_all(&self) -> Result<(), ProviderError> {
        let mut outcome = Ok(());
        for group in self.groups().await? {
            let unstamped = group.assignments().0.iter().any(|(member, _)| member.stamp.is_none());
            if unstamped || !wrongly_marked(&group).is_empty() || tidied(&group) != group.deployment.ledger {
                outcome =
                    outcome.and(past_conflicts(|| async { self.settle(&group.deployment.name).await.map(drop) }).await);
            }
        }
        outcome
    }

    /// Finishes a change that was cut short, stamps new Machines, and drops what the ledger no longer needs.
    async fn settle(&self, name: &str) -> Result<Option<Group>, Stop> {
        let Some(mut group) = self.fresh_group(name).await? else { return Ok(None) };
        if group.deployment.ledger.change.is_some() {
            group.deployment = self.finish(&group.deployment).await?;
        }
        let new = group.assignments().0.into_iter().filter(|(member, _)| member.stamp.is_none());
        for (name, id) in new.map(|(member, id)| (member.name.clone(), id)).collect::<Vec<_>>() {
            let Some(member) = group.members.iter_mut().find(|member| member.name == name) else { continue };
            self.stamp(member, &id).await?;
            member.stamp = Some(id);
        }
        for name in wrongly_marked(&group) {
            self.annotate(&name, DELETE_FIRST, None).await?;
        }
        let ledger = tidied(&group);
        if ledger != group.deployment.ledger {
            group.deployment = self.write_ledger(&group.deployment, &ledger).await?;
        }
        Ok(Some(group))
    }

    async fn fresh_group(&self, name: &str) -> Result<Option<Group>, ProviderError> {
        let stored =
            self.deployment_api.get_opt(name).await.map_err(|error| api_error("read a MachineDeployment", &error))?;
        let Some(stored) = stored.filter(|stored| stored.data["spec"]["clusterName"] == self.cluster) else {
            return Ok(None);
        };
        self.deployments.catch_up(version_of(&stored)).await?;
        Ok(self.groups().await?.into_iter().find(|group| group.deployment.name == name))
    }

    async fn change(&self, deployment: &Deployment, step: Step) -> Result<(), Stop> {
        let change = Some(Change { from: deployment.replicas, step });
        let announced = self.write_ledger(deployment, &Ledger { change, ..deployment.ledger.clone() }).await?;
        self.finish(&announced).await.map(drop)
    }

    /// Makes the ledger's change unless the count shows that it was made, then strikes it out.
    async fn finish(&self, deployment: &Deployment) -> Result<Deployment, Stop> {
        let mut deployment = deployment.clone();
        if let Some(change) = deployment.ledger.change.clone().filter(|change| change.from == deployment.replicas) {
            self.mark(&change.step, Some(OUR_MARK)).await?;
            let metadata = json!({"resourceVersion": deployment.version.to_string()});
            let patch = Patch::Merge(json!({"metadata": metadata, "spec": {"replicas": change.target()}}));
            match self.deployment_api.patch_scale(&deployment.name, &PatchParams::default(), &patch).await {
                Ok(scale) => deployment.version = version_of(&scale),
                Err(error) if [400, 403, 422].into_iter().any(|code| has_code(&error, code)) => {
                    self.mark(&change.step, None).await?;
                    self.write_ledger(&deployment, &Ledger { change: None, ..deployment.ledger.clone() }).await?;
                    return Err(stop("scale a MachineDeployment", &error));
                }
                Err(error) => return Err(stop("scale a MachineDeployment", &error)),
            }
        }
        self.write_ledger(&deployment, &deployment.ledger.completed()).await
    }

    async fn write_ledger(&self, deployment: &Deployment, ledger: &Ledger) -> Result<Deployment, Stop> {
        let annotations = json!({ledger::ANNOTATION: ledger.annotation()});
        let patch =
            json!({"metadata": {"resourceVersion": deployment.version.to_string(), "annotations": annotations}});
        let written = self.deployment_api.patch(&deployment.name, &PatchParams::default(), &Patch::Merge(patch)).await;
        let written = written.map_err(|error| stop("annotate a MachineDeployment", &error))?;
        self.deployments.catch_up(version_of(&written)).await?;
        Deployment::read(written).ok_or(Stop::Conflict)
    }

    async fn mark(&self, step: &Step, value: Option<&str>) -> Result<(), Stop> {
        let Step::Remove(name) = step else { return Ok(()) };
        self.annotate(name, DELETE_FIRST, value).await
    }

    async fn stamp(&self, member: &Member, id: &str) -> Result<(), Stop> {
        self.annotate(&member.name, MACHINE_LABEL, Some(id)).await
    }

    async fn annotate(&self, machine: &str, key: &str, value: Option<&str>) -> Result<(), Stop> {
        let patch = Patch::Merge(json!({"metadata": {"annotations": {key: value}}}));
        match self.machine_api.patch(machine, &PatchParams::default(), &patch).await {
            Ok(written) => Ok(self.members.catch_up(version_of(&written)).await?),
            Err(error) if has_code(&error, 404) => Ok(()),
            Err(error) => Err(stop("annotate a Machine", &error)),
        }
    }
}

/// Whether the Machines that are to stay make up the count.
fn is_whole(group: &Group) -> bool {
    let staying = group.live().filter(|member| !group.deployment.ledger.removed.contains(&member.name));
    staying.count() >= group.deployment.replicas as usize
}

/// The ledger without filled orders, and without removals that have begun or that a rise has cancelled.
fn tidied(group: &Group) -> Ledger {
    let surplus = group.live().count() > group.deployment.replicas as usize;
    let mut removed = group.deployment.ledger.completed().removed;
    removed.retain(|name| surplus && group.live().any(|member| member.name == *name));
    Ledger { orders: group.assignments().1, removed, change: None }
}

/// The Machines that still have our mark, although their removal is off. The next fall might take one, pods and all.
fn wrongly_marked(group: &Group) -> Vec<String> {
    let removed = tidied(group).removed;
    let marked = group.live().filter(|member| member.mark.as_deref() == Some(OUR_MARK));
    marked.map(|member| member.name.clone()).filter(|name| !removed.contains(name)).collect()
}
