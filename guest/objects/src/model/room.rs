//! The objects that ask for room for pods that do not exist: CapacityBuffers and ProvisioningRequests.

use bayplan_contract::{Condition, Duration, Timestamp};
use serde::Deserialize;

use super::common::{Sorted, conditions, true_condition};
use super::pod_spec::Named;
use super::workload::Template;
use super::{View, plain_views};
use crate::{Kind, Meta, ParseError, Pod, Quantities};

const ACTIVE_CAPACITY: &str = "buffer.x-k8s.io/active-capacity";
const CHECK_CAPACITY: &str = "check-capacity.autoscaling.x-k8s.io";
const ATOMIC_SCALE_UP: &str = "best-effort-atomic-scale-up.autoscaling.x-k8s.io";
const CONSUMES: [&str; 2] = [
    "autoscaling.x-k8s.io/consume-provisioning-request",
    "cluster-autoscaler.kubernetes.io/consume-provisioning-request",
];
/// How long the room of a request is kept for its pods.
const BOOKED_FOR: Duration = 600_000;
/// How long a request is tried, unless it says.
const TRIED_FOR: Duration = 7 * 86_400_000;

/// A PodTemplate.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct PodTemplate {
    #[serde(rename = "metadata")]
    pub(crate) meta: Meta,
    pub(crate) template: Template,
}

impl View for PodTemplate {
    fn meta_mut(&mut self) -> &mut Meta {
        &mut self.meta
    }

    fn finish(&mut self, _kind: Kind) -> Result<(), ParseError> {
        self.template.spec.normalize();
        Ok(())
    }
}

plain_views!(CapacityBuffer, ProvisioningRequest);

/// What we write of a buffer or a request.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct RoomStatus {
    /// Its conditions.
    #[serde(deserialize_with = "conditions")]
    pub conditions: Vec<Condition>,
    /// Of a buffer: for how many pods it asks.
    pub replicas: Option<u32>,
}

/// A CapacityBuffer.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct CapacityBuffer {
    /// Its metadata.
    #[serde(rename = "metadata")]
    pub meta: Meta,
    pub(crate) spec: BufferSpec,
    /// Its status.
    pub status: RoomStatus,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct BufferSpec {
    provisioning_strategy: String,
    pub(crate) pod_template_ref: Option<Named>,
    pub(crate) scalable_ref: Option<Scalable>,
    pub(crate) replicas: Option<u32>,
    pub(crate) percentage: Option<u32>,
    pub(crate) limits: Quantities,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub(crate) struct Scalable {
    pub(crate) kind: String,
    pub(crate) name: String,
}

impl CapacityBuffer {
    /// Whether it is ours to serve. Other strategies are left alone.
    pub fn is_served(&self) -> bool {
        self.meta.deleted_at.is_none() && matches!(self.spec.provisioning_strategy.as_str(), "" | ACTIVE_CAPACITY)
    }

    /// What its stand-ins stand in for.
    pub fn title(&self) -> String {
        format!("{} {}", Kind::CapacityBuffer, self.meta.key())
    }
}

/// A ProvisioningRequest.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct ProvisioningRequest {
    /// Its metadata.
    #[serde(rename = "metadata")]
    pub meta: Meta,
    pub(crate) spec: RequestSpec,
    /// Its status.
    pub status: RoomStatus,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct RequestSpec {
    provisioning_class_name: String,
    parameters: Sorted<String>,
    pub(crate) pod_sets: Vec<PodSet>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct PodSet {
    pub(crate) pod_template_ref: Named,
    pub(crate) count: u32,
}

/// How far a ProvisioningRequest has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Booking {
    /// It waits for room, until this time at most.
    Wanted(Timestamp),
    /// It has waited for too long, and has yet to be told so.
    Overdue,
    /// Its room is kept until this time.
    Held(Timestamp),
    /// That time has passed, and it has yet to be told so.
    Lapsed,
    /// It has ended, or is of another autoscaler's class.
    Closed,
}

impl ProvisioningRequest {
    /// What its stand-ins stand in for.
    pub fn title(&self) -> String {
        format!("{} {}", Kind::ProvisioningRequest, self.meta.key())
    }

    /// Whether it only asks if there is room.
    pub fn only_checks(&self) -> bool {
        self.spec.provisioning_class_name == CHECK_CAPACITY
    }

    /// Whether it fails as soon as it finds no room.
    pub fn is_tried_once(&self) -> bool {
        self.only_checks() && self.spec.parameters.get("noRetry").is_some_and(|value| value == "true")
    }

    pub(crate) fn holds(&self, condition: &str) -> Option<&Condition> {
        true_condition(&self.status.conditions, condition)
    }

    /// How far it has come.
    pub fn booking(&self, now: Timestamp) -> Booking {
        let is_ours = self.only_checks() || self.spec.provisioning_class_name == ATOMIC_SCALE_UP;
        let has_ended = ["Failed", "BookingExpired", "CapacityRevoked"].iter().any(|end| self.holds(end).is_some());
        if !is_ours || has_ended || self.meta.deleted_at.is_some() {
            return Booking::Closed;
        }
        if let Some(provisioned) = self.holds("Provisioned") {
            let until = provisioned.since.unwrap_or(now).saturating_add(BOOKED_FOR);
            return if now < until { Booking::Held(until) } else { Booking::Lapsed };
        }
        let seconds = self.spec.parameters.get("ValidUntilSeconds").and_then(|text| text.parse::<u32>().ok());
        let until =
            self.meta.created_at.unwrap_or(now).saturating_add(seconds.map_or(TRIED_FOR, |it| i64::from(it) * 1000));
        if now < until { Booking::Wanted(until) } else { Booking::Overdue }
    }
}

impl Pod {
    /// The name of the ProvisioningRequest whose room it is to take.
    pub(crate) fn consumed_request(&self) -> Option<&str> {
        CONSUMES.iter().find_map(|key| self.meta.annotation(key))
    }
}
